"""Mini-batch k-means. After Sculley, "Web-scale k-means clustering" (2010).

The host takes every decision, from values that are the same on every device.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import pairwise_row_sums, slices, to_host, to_namespace
from gpukmeans.core.lloyd import Solution, lloyd, refill
from gpukmeans.core.metric import unit_length
from gpukmeans.core.partition import Partition
from gpukmeans.core.points import Points
from gpukmeans.core.step import Rule, Tolerance
from gpukmeans.core.sums import Tally, join

_BATCHES_AT_ONCE = 16
_CELLS_IN_CACHE = 1 << 15
_SAMPLE_TOL = 1e-4
_FADING = 3
_NEGLIGIBLE_GAIN, _NEGLIGIBLE_GAIN_OF_A_PASS = 5e-5, 0.01
# In rows for each centre. With the most, no stream adds over 1/400 to the cost of an ideal start.
_LEAST_WORTH, _MOST_WORTH = 10, 100
_ROWS_TO_JUDGE = 16


class Stream:
    """Centres, each the mean of the rows that it has been given, and the weight of those rows."""

    def __init__(self, centers: np.ndarray, weights: np.ndarray) -> None:
        self.centers, self.weights = centers.copy(), weights.copy()

    def absorb(self, batch: Points, starved_share: float) -> np.ndarray:
        """Move the centres that the batch has rows for. Returns each centre's squared shift.

        A centre with no more than ``starved_share`` of the largest weight starts afresh.
        """
        partition = self.partition(batch)
        if (starved := self.starved(starved_share)).any():
            starved &= to_host(partition.counts()) == 0
            partition = self.refilled(batch, partition, np.flatnonzero(starved).tolist())
            self.weights[starved] = 0
        return self.move_centers(partition.tally(), batch.metric.unit_rows)

    def refilled(self, batch: Points, partition: Partition, empty: list[int]) -> Partition:
        refill(partition, empty)
        return partition

    def move_centers(self, tally: Tally, to_unit_length: bool) -> np.ndarray:
        """Add a batch's tally to the means and their weights. Returns the squared shifts."""
        sums, weights = to_host(tally.sums), to_host(tally.weights)
        added, shifts = join(weights), np.zeros(len(self.weights))
        self.weights += added
        touched = np.flatnonzero(added)
        for part in slices(len(touched), _CELLS_IN_CACHE // sums.shape[2]):
            some = touched[part]
            before, (means, _) = self.centers[some], Tally(sums[:, some], weights[:, some]).means()
            rates = added[some] / self.weights[some]
            after = before + rates[:, None] * (means - before)
            after[rates == 1] = means[rates == 1]  # The old centre must leave no rounding behind.
            if to_unit_length:
                after = unit_length(after, otherwise=before)
            self.centers[some], shifts[some] = after, pairwise_row_sums((after - before) ** 2)
        return shifts

    def starved(self, share: float) -> np.ndarray:
        return self.weights <= share * self.weights.max()

    def partition(self, points: Points) -> Partition:
        return points.partition(to_namespace(points.xp, self.centers))


@functools.singledispatch
def stream_for(points: object) -> type[Stream]:
    """The quickest ``Stream`` for many batches like some ``Points``. Backends register theirs."""
    return Stream


def worth_in_rows(batch: Points, centers: np.ndarray, evenness: float = 1.0) -> float:
    """How many rows a mean would need, to be as good as one of these centres. 0 if they are poor.

    The mean of n rows lies 1/n of their cost from an ideal centre, by chance alone. Only a clear
    excess over that is the centre's own error, as in James and Stein's estimator. ``evenness`` is
    the share of the batch's rows that its weights leave in effect.
    """
    metric, partition = batch.metric, batch.partition(to_namespace(batch.xp, centers))
    tally, counts = partition.tally(), to_host(partition.counts())
    shared = counts > 1  # A row that is alone is its own mean, however good the centre.
    mates = (counts[shared] - 1) * evenness
    costs = to_host(partition.labelling().costs)[shared] / to_host(join(tally.weights))[shared]
    if mates.sum() < _ROWS_TO_JUDGE or not costs.any():
        return 0.0
    shifts = (to_host(tally.means()[0]) - centers)[shared]
    if metric.unit_rows:  # Means lie inside the sphere, so only what runs along it counts.
        shifts, costs = shifts + costs[:, None] * centers[shared], costs * (1 - costs / 2)
    gaps = metric.cost(metric.terms(shifts).sum(axis=1))
    gaps, costs = (np.stack([gaps, costs]) / costs.max()) ** (1 if metric.is_l2 else 2)
    deviation = np.sqrt(2 * (costs**2 * mates / (mates + 1)).sum())
    error = (((mates + 1) * gaps - costs).sum() - 2 * deviation) / (mates * costs).sum()
    return 0.0 if error > 1 / _LEAST_WORTH else 1 / max(float(error), 1 / _MOST_WORTH)


class Schedule(NamedTuple):
    n_rows: int
    """Those that have any weight."""
    sample_size: int
    batch_size: int
    max_steps: int
    patience: int | None
    """Steps in a row that may gain next to nothing, or ``None`` for no limit."""
    tol: float
    starved_share: float


class Outcome(NamedTuple):
    solution: Solution
    weights: np.ndarray
    """As in ``Stream``."""
    n_steps: int


def fit_in_batches(
    points: Points,
    fit_sample: Callable[[Points, Rule], Solution],
    rule: Rule,
    schedule: Schedule,
    rng: np.random.Generator,
    given: np.ndarray | None,
) -> Outcome:
    """Fit a sample, go on in batches, and label every row. ``rule`` is for the sample.

    ``given`` centres take the place of that fit, if they are better than the sample could give.
    """
    whole = schedule.sample_size >= schedule.n_rows
    sample = points if whole else draw(points, schedule.sample_size, rng)
    variance = sample.variance()
    tol = schedule.tol if whole and schedule.tol else _SAMPLE_TOL
    rule = replace(rule, tolerance=Tolerance.of(tol * variance))
    worth = 0.0 if whole or given is None else worth_in_rows(sample, given)
    if given is not None and worth >= min(schedule.sample_size / len(given), _MOST_WORTH):
        stream = stream_for(sample)(given, np.full(len(given), worth))
        inertia = stream.partition(sample).labelling().inertia
        age = (_FADING + 1) * worth * len(given) / schedule.batch_size  # In steps of equal weight.
    else:
        first = fit_sample(sample, rule)
        weights = to_host(join(sample.partition(first.centers).tally().weights))
        if whole:
            return Outcome(first, weights.copy(), first.n_iter)
        stream = stream_for(sample)(to_host(first.centers), weights)
        inertia, age = first.labelling.inertia, 0

    spread, idle, converged = _spread(points, inertia / schedule.sample_size), 0, False
    for n_steps, batch in enumerate(_batches(points, schedule, rng), start=1):
        # Early batches were assigned to poor centres, so their say fades.
        stream.weights *= ((age + n_steps) / (age + n_steps + 1)) ** _FADING
        shifts = stream.absorb(batch, schedule.starved_share)
        progress.report("iterating", n_steps, schedule.max_steps)
        # A batch's own cost is far too noisy to show a small gain. The centres' shift is not.
        gain = (shifts * stream.weights).sum() / stream.weights.sum()
        idle = idle + 1 if gain <= _NEGLIGIBLE_GAIN * spread else 0
        if converged := bool(idle == schedule.patience or shifts.sum() < schedule.tol * variance):
            break

    partition = stream.partition(points)
    if bool(partition.counts().all()):
        n_iter = -(-n_steps * schedule.batch_size // schedule.n_rows)
        solution = Solution(partition.centers, partition.labelling(), n_iter, converged)
    else:  # Only a look at every row can find one to fill the gap, or show that there is none.
        solution = lloyd(points, partition.centers, rule)
    return Outcome(solution, stream.weights, n_steps)


def fit_in_passes(
    points: Points, fit_first: Callable[[Points, Rule], Solution], rule: Rule
) -> Outcome:
    """Take all the rows as each step's batch, until the next step would gain little.

    Where clusters have few rows, random batches only add noise to a good start. A whole pass also
    costs less for each row, since the bounds of the last one spare most distances.
    """
    one_step = replace(rule, max_iter=1)
    with progress.muted():
        solution = fit_first(points, one_step)
    for n_steps in range(1, rule.max_iter + 1):
        progress.report("iterating", n_steps, rule.max_iter)
        partition = points.partition(solution.centers)
        weights = to_host(join(partition.tally().weights)).copy()
        shifts = (to_host(rule.update(partition)[0] - solution.centers) ** 2).sum(axis=1)
        spread = _spread(points, solution.labelling.inertia / weights.sum())
        is_idle = np.average(shifts, weights=weights) <= _NEGLIGIBLE_GAIN_OF_A_PASS * spread
        converged = solution.converged or bool(is_idle and weights.all())
        if converged or n_steps == rule.max_iter:
            break
        with progress.muted():
            solution = lloyd(points, solution.centers, one_step)
    return Outcome(solution._replace(n_iter=n_steps, converged=converged), weights, n_steps)


def _spread(points: Points, cost: float) -> float:
    """About the squared distance of a row from its centre, from its mean cost."""
    return cost if points.metric.is_l2 else cost**2 / points.shape[1]


def draw(points: Points, count: int, rng: np.random.Generator) -> Points:
    """Rows drawn by weight, with replacement, which therefore need no weights of their own."""
    return points.subset(points.xp.asarray(points.sample(count, rng, replace=True)))


def _batches(points: Points, schedule: Schedule, rng: np.random.Generator) -> Iterator[Points]:
    # Fetching rows may be slow to start, so one fetch serves several steps.
    size = schedule.batch_size
    at_once = min(_BATCHES_AT_ONCE, schedule.n_rows // size // 8)
    for steps in slices(schedule.max_steps, at_once):
        drawn = draw(points, (steps.stop - steps.start) * size, rng)
        for batch in slices(drawn.shape[0], size):
            yield drawn.subset(batch)

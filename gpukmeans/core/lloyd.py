"""The one Lloyd loop. Lloyd, "Least squares quantization in PCM" (1982)."""

from typing import NamedTuple

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.partition import Labelling, Partition
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, Rule, State, Stepper, medians

_REAL_GAIN = 1e-9


class Solution(NamedTuple):
    centers: Array
    labelling: Labelling
    n_iter: int
    converged: bool
    n_distinct: int | None = None
    """The number of distinct rows, if there proved to be fewer than clusters."""

    def beats(self, other: "Solution") -> bool:
        """Whether the cost is lower by more than rounding could explain."""
        return self.labelling.inertia < other.labelling.inertia * (1 - _REAL_GAIN)


class _Ending(NamedTuple):
    centers: Array
    n_iter: int
    converged: bool = False
    n_distinct: int | None = None
    partition: Partition | None = None
    """By the centres, if the run had to make it anyway."""


def lloyd(points: Stepper, start: Array, rule: Rule, n_done: int = 0) -> Solution:
    """Iterate from ``start``, counting on from ``n_done``, and label the rows."""
    end = _run(points, start, rule, n_done)
    labelling = (end.partition or points.partition(end.centers)).labelling()
    return Solution(end.centers, labelling, end.n_iter, end.converged, end.n_distinct)


def iterate(points: Stepper, start: Array, rule: Rule) -> Array:
    """The centres alone, which spares a pass over the rows."""
    return _run(points, start, rule, 0).centers


# A start far from the data overflows the count of quanta, which rightly reads as "still moving".
@np.errstate(over="ignore")
def _run(points: Stepper, start: Array, rule: Rule, n_iter: int) -> _Ending:
    if n_iter >= rule.max_iter:
        return _Ending(start, n_iter)
    state = State.at(start, n_iter)
    cycle, traced = _CycleWatch(start), progress.wants_steps()
    while True:
        limit = 1 if rule.may_cycle or traced else rule.max_iter - n_iter
        state = points.advance(state, rule, limit)
        status, n_iter, n_distinct = int(state.status), int(state.n_iter), None
        if status == EMPTY_CLUSTER:
            n_iter += 1
            centers, n_distinct = _step_with_refill(points, state.centers, rule)
            state = State.at(centers, n_iter)
        converged = status == CONVERGED or n_distinct is not None
        # Refills too can go round in circles, where rows differ by no more than a mean's rounding.
        watched = rule.may_cycle or status == EMPTY_CLUSTER
        spent = n_iter >= rule.max_iter or (watched and cycle.closes(state.centers))
        ends, partition = spent or n_distinct is not None, None
        if converged and not ends:
            partition = points.partition(state.centers)
            # The last shift was within tolerance, yet it may have emptied a cluster.
            ends, state = bool(to_host(partition.counts()).all()), State.at(state.centers, n_iter)
        _report(points, state.centers, partition, n_iter, rule.max_iter, ends)
        if ends:
            return _Ending(state.centers, n_iter, converged, n_distinct, partition)


def _report(
    points: Stepper, centers: Array, partition: Partition | None, done: int, total: int, ends: bool
) -> None:
    cost = copy = None
    if progress.wants_costs():
        cost = (partition or points.partition(centers)).labelling().inertia
    if progress.wants_centers():  # A run that is resumed after its last step must take no more.
        copy, total = to_host(centers).copy(), done if ends else total
    progress.report("iterating", done, total, cost, centers=copy)


def refill(partition: Partition, empty: list[int]) -> int:
    """Give each empty cluster in turn the farthest row. Returns how many had to go without."""
    counts, waiting = to_host(partition.counts()).copy(), empty[::-1]
    for farthest in partition.farthest_rows() if waiting else ():
        # Taking a cluster's last distinct row would only move the gap.
        if farthest.copies < counts[farthest.cluster]:
            counts[farthest.cluster] -= farthest.copies
            partition.move(farthest, waiting.pop())
            if not waiting:
                break
    return len(waiting)


def _step_with_refill(points: Stepper, centers: Array, rule: Rule) -> tuple[Array, int | None]:
    """The next centres, and the number of distinct rows if they cannot fill every cluster."""
    partition = points.partition(centers)
    unfilled = refill(partition, np.flatnonzero(to_host(partition.counts()) == 0).tolist())
    # If each cluster is copies of one row, its median is that row, where a weighted mean may round.
    update = medians if unfilled and not points.metric.unit_rows else rule.update
    moved, occupied = update(partition)
    # Limits on size can spread one row's copies over several clusters.
    n_distinct = len(np.unique(to_host(moved[occupied]), axis=0)) if unfilled else None
    return points.xp.where(occupied[:, None], moved, centers), n_distinct


class _CycleWatch:
    """Brent's method: compare with one earlier state, renewed at each power of two."""

    def __init__(self, start: Array) -> None:
        self._earlier, self._seen = start, 0

    def closes(self, centers: Array) -> bool:
        repeated = bool((centers == self._earlier).all())
        self._seen += 1
        if self._seen.bit_count() == 1:
            self._earlier = centers.copy()
        return repeated

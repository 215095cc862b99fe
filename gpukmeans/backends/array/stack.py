"""Many problems of one shape, laid end to end, so that one pass over the rows serves them all.

Cluster c of problem p is cluster p k + c of the whole, so the usual passes give its sums and costs.
Only the search for the nearest centre has to know where a problem ends.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpukmeans.backends.array.costs import coarse, in_units, targets_at, units_for
from gpukmeans.backends.array.points import ArrayPoints, significant
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.stack import FEWEST_PROBLEMS
from gpukmeans.core.sums import ONES, Extent, Grids, Sizes, Tally, round_limbs

SomePoints = TypeVar("SomePoints", bound=ArrayPoints)


@functools.singledispatch
def for_each_stack(
    points: ArrayPoints, n_rows: int, task: Callable[[list[int], "ArrayStack"], None]
) -> None:
    """Make stacks of problems of ``n_rows``, and give ``task`` each with its problems' places.

    Problems that suit no stack are left out. A mean's last digit depends on the grids of its sums,
    so here a stack's problems share theirs. Backends may register another way.
    """
    sizes = abs(points.rows).reshape(-1, n_rows * points.shape[1])
    smallest = points.xp.where(sizes > 0, sizes, np.inf).min(axis=1)
    groups: dict[bytes, tuple[list[int], Grids]] = {}
    for place, limits in enumerate(zip(sizes.max(axis=1).tolist(), smallest.tolist(), strict=True)):
        if grids := usable_grids(Extent.of_dtype(points.rows.dtype, *limits), n_rows):
            groups.setdefault(grids.sums.tobytes(), ([], grids))[0].append(place)

    def run(places: list[int], grids: Grids, some: slice) -> None:
        part = rows_of(points, places[some], n_rows)
        part.grids = grids
        task(places[some], ArrayStack(part, n_rows))

    for places, grids in groups.values():
        if len(places) >= FEWEST_PROBLEMS:
            parts = slices(len(places), points.block_cells // sizes.shape[1])
            points.each(functools.partial(run, places, grids), parts)


def usable_grids(extent: Extent, n_rows: int) -> Grids | None:
    """A problem's grids, unless its cells are so odd that it is left to a fit's own checks."""
    is_usual = 1e-30 < extent.smallest <= extent.largest < 1e100
    return Sizes(extent, ONES).grids(n_rows) if is_usual else None


def rows_of(points: SomePoints, places: list[int], n_rows: int) -> SomePoints:
    """The problems at some rising places. If they are adjacent, nothing is copied."""
    if places[-1] - places[0] == len(places) - 1:
        return points.subset(slice(places[0] * n_rows, (places[-1] + 1) * n_rows))
    indices = np.array(places)[:, None] * n_rows + np.arange(n_rows)
    return points.subset(points.xp.asarray(indices.ravel()))


class ArrayStack:
    """Implements ``core.stack.Stack``. The points' grids are those that each problem has alone."""

    def __init__(self, points: ArrayPoints, n_rows: int) -> None:
        self.points, self.xp, self.metric = points, points.xp, points.metric
        self.n_problems, self.shape = points.shape[0] // n_rows, (n_rows, points.shape[1])
        self.first_rows = self.xp.arange(0, points.shape[0], n_rows)
        self._owners = self.xp.arange(self.n_problems, dtype=np.int32).repeat(n_rows)
        self._labels = self.xp.empty(points.shape[0], np.int32)
        self._centers: Array | None = None

    def sum_rows(self, labels: Array, k: int) -> Tally:
        return self.points.sum_rows(labels, k)

    def label(self, centers: Array, wanted: Array, labels: Array) -> None:
        self.points.label_stack(centers, wanted, labels)

    def variances(self) -> list[float]:
        means, _ = self.sum_rows(self._owners, self.n_problems).means()
        squares = self.distances_to(means).ravel()
        totals = round_limbs([self.points.total_by_label(squares, self._owners, self.n_problems)])
        return [significant(total / self.shape[0] / self.shape[1]) for total in totals.tolist()]

    def distances_to(self, centers: Array) -> Array:
        """From each row to its problem's one centre, of shape (problems, rows)."""
        distances = self.points.own_distances(centers, self._owners, self.metric)
        return distances.reshape(self.n_problems, -1)

    def partition(self, centers: Array) -> "StackPartition":
        # Most problems converge long before the last does, and their labels stand.
        if self._centers is None:
            moved = self.xp.ones(self.n_problems, bool)
        else:
            moved = (centers != self._centers).any(axis=(1, 2))
        self._centers = centers = self.xp.ascontiguousarray(centers)
        self.label(centers, moved, self._labels)
        return StackPartition(self, centers, self._labels)

    def costs(self) -> Any:
        return StackCosts(self)

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        return rng.choice(self.shape[0], count, replace)[:, None] + to_host(self.first_rows)

    def take(self, indices: Array) -> Array:
        return self.points.take(indices.ravel()).reshape(*indices.shape, -1)


class StackPartition(NamedTuple):
    stack: ArrayStack
    centers: Array
    labels: Array
    """Of the whole."""

    def tally(self) -> Tally:
        n_problems, k, n_columns = self.centers.shape
        whole = self.stack.sum_rows(self.labels, n_problems * k)
        sums = whole.sums.reshape(-1, n_problems, k, n_columns)
        return Tally(sums, whole.weights.reshape(-1, n_problems, k))

    def labellings(self) -> tuple[Array, ...]:
        points, (n_problems, k, n_columns) = self.stack.points, self.centers.shape
        centers = self.centers.reshape(-1, n_columns)
        costs = points.metric.cost(points.own_distances(centers, self.labels, points.metric))
        totals = round_limbs([points.total_by_label(costs, self.labels, len(centers))])
        sizes = points.count_labels(self.labels, len(centers))
        return tuple(each.reshape(n_problems, -1) for each in (self.labels % k, sizes, totals))


class StackCosts:
    """The part of ``Costs`` that k-means++ uses. Indices and centres have an axis for problems."""

    def __init__(self, stack: ArrayStack) -> None:
        self._stack, self._unseeded = stack, True
        self._store(stack.xp.ones((stack.n_problems, stack.shape[0])))

    def draw(self, fractions: Array) -> Array:
        running = in_units(self._costs, self._units).cumsum(axis=1)
        totals = running[:, -1]
        passed = (running > targets_at(fractions[:, None], totals)[..., None]).argmax(axis=2)
        return passed + self._stack.first_rows

    def add(self, centers: Array) -> None:
        costs = self._costs_at(centers[0])
        self._store(costs if self._unseeded else self._stack.xp.minimum(costs, self._costs))
        self._unseeded = False

    def grow(self, fractions: Array) -> Array:
        xp, candidates = self._stack.xp, self.draw(fractions[0])
        gains = xp.stack([self._gains(centers) for centers in self._stack.take(candidates)])
        best = xp.take_along_axis(candidates, gains.argmax(axis=0)[None], axis=0)
        self.add(self._stack.take(best))
        return best

    def _gains(self, centers: Array) -> Array:
        savings = self._stack.xp.maximum(self._costs - self._costs_at(centers), 0)
        return in_units(savings, self._units).sum(axis=1)

    def _costs_at(self, centers: Array) -> Array:
        return self._stack.metric.cost(coarse(self._stack.distances_to(centers)))

    def _store(self, costs: Array) -> None:
        self._costs = costs
        self._units = units_for(costs.max(axis=1, keepdims=True), costs.shape[1])

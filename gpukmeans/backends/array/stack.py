"""Many problems of one shape, laid end to end, so that one pass over the rows serves them all.

Cluster c of problem p is cluster p k + c of the whole, so the usual passes give its sums and costs.
Only the search for the nearest centre has to know where a problem ends.
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.array.costs import coarse, in_units, targets_at, units_for
from gpukmeans.backends.array.points import ArrayPoints, significant
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.sums import Grids, Tally, round_limbs


class ArrayStack:
    """Implements ``core.stack.Stack``. The ``grids`` are those that each problem has alone."""

    def __init__(self, points: ArrayPoints, n_rows: int, grids: Grids) -> None:
        self.points, self.xp, self.metric, points.grids = points, points.xp, points.metric, grids
        self.n_problems, self.shape = points.shape[0] // n_rows, (n_rows, points.shape[1])
        self.first_rows = self.xp.arange(0, points.shape[0], n_rows)
        self._owners = self.xp.asarray(np.arange(self.n_problems, dtype=np.int32).repeat(n_rows))
        self._labels = self.xp.empty(points.shape[0], np.int32)
        self._centers: Array | None = None

    def variances(self) -> list[float]:
        means, _ = self.points.sum_rows(self._owners, self.n_problems).means()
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
        self.points.label_stack(centers, moved, self._labels)
        return StackPartition(self.points, centers, self._labels)

    def costs(self) -> "StackCosts":
        return StackCosts(self)

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        return rng.choice(self.shape[0], count, replace)[:, None] + to_host(self.first_rows)

    def take(self, indices: Array) -> Array:
        return self.points.take(indices.ravel()).reshape(*indices.shape, -1)


class StackPartition(NamedTuple):
    points: ArrayPoints
    centers: Array
    labels: Array
    """Of the whole."""

    def tally(self) -> Tally:
        n_problems, k, n_columns = self.centers.shape
        whole = self.points.sum_rows(self.labels, n_problems * k)
        sums = whole.sums.reshape(-1, n_problems, k, n_columns)
        return Tally(sums, whole.weights.reshape(-1, n_problems, k))

    def labellings(self) -> tuple[Array, ...]:
        points, (n_problems, k, n_columns) = self.points, self.centers.shape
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

"""A small weighted sample that stands in for many rows.

A uniform sample misses the few distant rows that decide much of the cost. So rows are drawn partly
by their cost, and weighted to make up for that. This is sensitivity sampling, as in Bachem, Lucic
and Krause, "Practical coreset constructions for machine learning" (2017).

All of it is worked out on the host, so that every device draws the same rows.
"""

from typing import NamedTuple, Self

import numpy as np

from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.points import Points

_MOST_ROWS = 1 << 22
_BLOCK_CELLS = 1 << 25


class AssignedRows(NamedTuple):
    """Rows of positive weight, each at its nearest centre. All four have one value for each row."""

    indices: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    costs: np.ndarray
    """Already multiplied by the weights."""

    @classmethod
    def of(cls, points: Points, centers: Array, rng: np.random.Generator) -> Self:
        """All the rows or, where a value for each would fill the host's memory, a large sample."""
        weights, (n_rows, n_columns) = points.host_weights, points.shape
        if count_held(points) > _MOST_ROWS:
            indices, times = np.unique(
                points.sample(_MOST_ROWS, rng, replace=True), return_counts=True
            )
            blocks = slices(len(indices), _BLOCK_CELLS // n_columns)
            parts = [_assign(_subset(points, indices[block]), centers) for block in blocks]
            labels, costs = map(np.concatenate, zip(*parts, strict=True))
            return cls(indices, labels, times.astype(np.float64), costs * times)
        labels, costs = _assign(points, centers)
        if weights is None:
            return cls(np.arange(n_rows), labels, np.ones(n_rows), costs)
        return cls(np.arange(n_rows), labels, weights, costs * weights).at(weights > 0)

    def at(self, places: np.ndarray) -> Self:
        return type(self)(*(values[places] for values in self))

    def coreset(self, points: Points, size: int, rng: np.random.Generator) -> Points:
        """At most ``size`` of these rows of ``points``, or all of them if they are no more."""
        if len(self.indices) <= size:
            return _subset(points, self.indices, self.weights)
        # Half the draws go by cost, and the other half are shared equally among the clusters.
        shares = self.weights / np.bincount(self.labels, self.weights)[self.labels]
        chances = shares / shares.sum() + self.costs / (self.costs.sum() or 1.0)
        # Evenly spaced draws vary less than independent ones.
        running = chances.cumsum()
        targets = (np.arange(size) + rng.random()) * (running[-1] / size)
        drawn, times = np.unique(running[:-1].searchsorted(targets, "right"), return_counts=True)
        expected = chances[drawn] * (size / running[-1])
        return _subset(points, self.indices[drawn], self.weights[drawn] * (times / expected))


def count_held(points: Points) -> int:
    """The rows that have any weight."""
    weights = points.host_weights
    return points.shape[0] if weights is None else int(np.count_nonzero(weights))


def _assign(points: Points, centers: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label and unweighted cost."""
    partition = points.partition(centers)
    return to_host(partition.labels), points.metric.cost(to_host(partition.distances()))


def _subset(points: Points, indices: np.ndarray, weights: np.ndarray | None = None) -> Points:
    is_even = weights is None or (weights == 1).all()
    return points.subset(
        points.xp.asarray(indices), None if is_even else points.xp.asarray(weights)
    )

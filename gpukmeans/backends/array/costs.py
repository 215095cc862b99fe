"""What seeding needs to know of each row, kept without waiting for any value."""

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.points import COARSE_MASK
from gpukmeans.core.seeding import add_greedily

LEAST_LARGEST_COST = 1e-289  # Keeps the number of units in a cost of 1 finite.


def coarse(distances: Array) -> Array:
    return (distances.view(np.int64) & COARSE_MASK).view(np.float64)


def units_for(largest: Array, n_rows: int) -> Array:
    """The most units in a cost of 1 with which the total of all the costs fits an int64."""
    return units_in_largest(n_rows) / namespace(largest).maximum(largest, LEAST_LARGEST_COST)


def units_in_largest(n_rows: int) -> float:
    return 2.0 ** (62 - n_rows.bit_length())


def in_units(costs: Array, units_per_cost: Array) -> Array:
    return (costs * units_per_cost).astype(np.int64)


def targets_at(fractions: Array, total: Array) -> Array:
    return namespace(fractions).minimum((fractions * total).astype(np.int64), total - 1)


class ArrayCosts:
    """Implements ``core.points.Costs``."""

    def __init__(self, points: ArrayPasses) -> None:
        xp, weights = points.xp, points.weights
        self.points = points
        self._unseeded = True
        self.first_held = 0 if weights is None else (weights > 0).argmax()
        self.store(xp.ones(points.shape[0]) if weights is None else weights)

    def store(self, costs: Array) -> None:
        self.costs, self.units_per_cost = costs, units_for(costs.max(), len(costs))

    def resume(self, costs: Array) -> None:
        """Go on from the costs that another instance reached."""
        self._unseeded = False
        self.store(costs)

    def draw(self, fractions: Array) -> Array:
        xp = self.points.xp
        running = in_units(self.costs, self.units_per_cost).cumsum()
        total = running[-1]
        targets = targets_at(fractions, total)
        # With no cost left, every row is a centre already, and any of them will do.
        return xp.where(total > 0, xp.searchsorted(running, targets, "right"), self.first_held)

    def add(self, centers: Array) -> None:
        points = self.points
        if len(centers) == 1:
            labels = points.xp.zeros(points.shape[0], np.int32)
        else:
            labels = points.nearest_labels(centers)
        costs = self._coarse_cost(points.own_distances(centers, labels, points.metric))
        if points.weights is not None:
            costs = costs * points.weights
        self.store(costs if self._unseeded else points.xp.minimum(costs, self.costs))
        self._unseeded = False

    def gains(self, candidates: Array) -> Array:
        points = self.points
        self.candidates = candidates
        gains = points.xp.zeros(len(candidates), np.int64)
        for block in points.blocks(len(candidates)):
            costs = self._coarse_cost(points.distances(block, candidates))
            if points.weights is not None:
                costs = costs * points.weights[block, None]
            savings = points.xp.maximum(self.costs[block, None] - costs, 0)
            gains += in_units(savings, self.units_per_cost).sum(axis=0)
        return gains

    def keep(self, choice: Array) -> None:
        self.add(self.candidates[choice])

    def grow(self, fractions: Array) -> Array:
        return add_greedily(self, self.points.take, fractions[0])

    def _coarse_cost(self, distances: Array) -> Array:
        return self.points.metric.cost(coarse(distances))

"""Seeding's costs, in one pass over the rows for each centre, and with no wait for the host."""

import math

import numpy as np

from gpukmeans.backends.array.costs import LEAST_LARGEST_COST, ArrayCosts, units_in_largest
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cuda.launch import ceil_div, copy_of, kernel
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.core.arrays import Array


class CudaCosts(ArrayCosts):
    def __init__(self, points: ArrayPasses, filter_rows: FilterRows) -> None:
        super().__init__(points)
        self._filter_rows = filter_rows
        self.costs = copy_of(self.costs)  # They start as the weights, and are lowered in place.

    def store(self, costs: Array) -> None:
        self.costs, self.units_per_cost = costs, self.points.xp.empty(())
        bounds = costs.max(), LEAST_LARGEST_COST, units_in_largest(len(costs))
        kernel("seeding.cu", "find_units")(1, 1, *bounds, self.units_per_cost)

    def draw(self, fractions: Array) -> Array:
        xp, n_rows, count = self.points.xp, len(self.costs), len(fractions)
        segment = 32 * ceil_div(math.isqrt(n_rows), 32)
        totals, drawn = xp.empty(ceil_div(n_rows, segment), np.int64), xp.empty(count, np.int64)
        costs = self.costs, n_rows, self.units_per_cost, segment, totals
        kernel("seeding.cu", "total_segments").over(32 * len(totals), 128, *costs)
        otherwise = None if self.points.weights is None else self.first_held
        wanted = xp.ascontiguousarray(fractions), count, otherwise, drawn
        kernel("seeding.cu", "draw").over(32 * count, 128, *costs, *wanted)
        return drawn

    def add(self, centers: Array) -> None:
        if len(centers) > 1:
            super().add(centers)
        else:
            self.gains(centers)
            self.keep(None)

    def gains(self, candidates: Array) -> Array:
        points, xp, count = self.points, self.points.xp, len(candidates)
        self._table = xp.empty((count, points.shape[0]), np.int32)
        gains = xp.zeros(count, np.uint64)
        self._filter_rows.rows.differences_kernel("try_candidates").over(
            points.shape[0],
            128,
            *self._filter_rows.arguments(),
            *(xp.ascontiguousarray(candidates), count, points.weights, self.points.metric.cost),
            *(self.costs, self._unseeded, self.units_per_cost, self._table, gains),
        )
        return gains.view(np.int64)

    def keep(self, choice: Array | None) -> None:
        points, n_rows = self.points, len(self.costs)
        lowered = points.weights, points.metric.cost, self._unseeded, self.costs
        kernel("seeding.cu", "lower_costs").over(n_rows, 256, self._table, choice, n_rows, *lowered)
        del self._table
        self._unseeded = False
        self.store(self.costs)

"""Seeding's costs, in one pass over the rows for each centre, and with no wait for the host."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.cuda.launch import ceil_div, kernel, row_arguments
from gpukmeans.core.arrays import Array

if TYPE_CHECKING:
    from gpukmeans.backends.cuda.points import CudaPoints


class CudaCosts(ArrayCosts):
    points: CudaPoints

    def __init__(self, points: CudaPoints) -> None:
        super().__init__(points)
        self.costs = self.costs.copy()  # They start as the weights, and are lowered in place.

    def draw(self, fractions: Array) -> Array:
        xp, n_rows, count = self.points.xp, len(self.costs), len(fractions)
        stretch = 32 * ceil_div(math.isqrt(n_rows), 32)
        totals, drawn = xp.empty(ceil_div(n_rows, stretch), np.int64), xp.empty(count, np.int64)
        costs = self.costs, n_rows, self.units_per_cost, stretch, totals
        kernel("seeding.cu", "total_stretches").over(32 * len(totals), 128, *costs)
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
        points.differences("try_candidates").over(
            points.shape[0],
            128,
            *(*row_arguments(points.rows, points.scales), *points.frame, points.sizes_in_singles),
            *(xp.ascontiguousarray(candidates), count, points.weights, self.points.metric.cost),
            *(self.costs, self._unseeded, self.units_per_cost, self._table, gains),
        )
        return gains.view(np.int64)

    def keep(self, choice: Array | None) -> None:
        n_rows, weights = len(self.costs), self.points.weights
        lowered = (
            self._table,
            choice,
            n_rows,
            weights,
            self.points.metric.cost,
            self._unseeded,
            self.costs,
        )
        kernel("seeding.cu", "lower_costs").over(n_rows, 256, *lowered)
        del self._table
        self._unseeded = False
        self.store(self.costs)

"""Seeding's costs, in one pass over the rows for each centre, and with no wait for the host."""

import math

import numpy as np

from gpukmeans.backends.array.costs import LEAST_LARGEST_COST, ArrayCosts, units_in_largest
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cuda.launch import ceil_div, kernel
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.core.arrays import Array

_SEEDS_BETWEEN_REPORTS = 64


class CudaCosts(ArrayCosts):
    """If the rows are a stack, indices and centres have a second axis for its problems."""

    def __init__(self, points: ArrayPasses, filter_rows: FilterRows) -> None:
        xp, rows, weights = points.xp, filter_rows.rows, points.weights
        self.points, self._filter_rows, self._rows = points, filter_rows, rows
        self._unseeded = True
        self.first_held = None if weights is None else (weights > 0).argmax()
        self._problems = () if rows.n_problems is None else (rows.n_problems,)
        self._scratch = xp.zeros((*self._problems, 2), np.uint64)
        self.costs, self.units_per_cost = xp.empty(points.shape[0]), xp.empty(self._problems)
        self._lower(unseeded=True)

    def store(self, costs: Array) -> None:
        self.costs = costs
        self._lower(unseeded=False)

    def draw(self, fractions: Array) -> Array:
        return self._draw(fractions).T

    def add(self, centers: Array) -> None:
        if len(centers) > 1:
            super().add(centers)
        else:
            self._lower(self._unseeded, *self._try(centers))
            self._unseeded = False

    def gains(self, candidates: Array) -> Array:
        self.candidates = candidates
        return self._try(candidates)[1].view(np.int64)

    def grow(self, fractions: Array) -> Array:
        lines = range(min(len(fractions), _SEEDS_BETWEEN_REPORTS))
        chosen = self.points.xp.empty((len(lines), *self._problems), np.int64)
        for line in lines:
            drawn = self._draw(fractions[line]).reshape(-1)
            self._lower(False, *self._try(self.points.take(drawn)), drawn, chosen[line : line + 1])
        return chosen

    def _draw(self, fractions: Array) -> Array:
        xp, rows, count = self.points.xp, self._rows, len(fractions)
        segment = 32 * ceil_div(math.isqrt(rows.n_each), 32)
        totals = xp.empty((*self._problems, ceil_div(rows.n_each, segment)), np.int64)
        drawn = xp.empty((*self._problems, count), np.int64)
        costs = self.costs, rows.n_each, self.units_per_cost, segment, totals
        kernel("seeding.cu", "total_segments").over(rows.each(32 * totals.shape[-1]), 128, *costs)
        wanted = xp.ascontiguousarray(fractions), count, self.first_held, drawn
        kernel("seeding.cu", "draw").over(rows.each(32 * count), 128, *costs, *wanted)
        return drawn

    def _try(self, candidates: Array) -> tuple[Array, Array]:
        """The table and the gains of ``try_candidates``, for each problem's candidates in turn."""
        points, xp, rows = self.points, self.points.xp, self._rows
        count = candidates.size // points.shape[1] // math.prod(self._problems)
        table = xp.empty(count * points.shape[0], np.int32)
        gains = xp.zeros((*self._problems, count), np.uint64)
        rows.metric_kernel("candidates.cu", "try_candidates").over(
            rows.each(rows.n_each),
            128,
            *(*self._filter_rows.against(candidates), count, self._filter_rows.unit),
            *(points.weights, points.metric.cost, self.costs, self._unseeded),
            *(self.units_per_cost, table, gains),
        )
        return table, gains

    def _lower(
        self,
        unseeded: bool,
        table: Array | None = None,
        gains: Array | None = None,
        drawn: Array | None = None,
        chosen: Array | None = None,
    ) -> None:
        points, rows = self.points, self._rows
        kernel("seeding.cu", "lower_costs").over(
            rows.each(min(ceil_div(rows.n_each, 4), 1024 * rows.multiprocessors)),
            256,
            *(table, gains, 1 if gains is None else gains.shape[-1], drawn, chosen, rows.n_each),
            *(points.weights, points.metric.cost, unseeded, self.costs),
            *(LEAST_LARGEST_COST, units_in_largest(rows.n_each)),
            *(self._scratch, self.units_per_cost),
        )

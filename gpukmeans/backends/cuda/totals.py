"""Totals for each cluster that follow the labels, at the cost of the rows that move."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.cuda.launch import row_arguments
from gpukmeans.core.arrays import Array
from gpukmeans.core.medians import median_of_counts
from gpukmeans.core.sums import Tally

if TYPE_CHECKING:
    from gpukmeans.backends.cuda.points import CudaPoints

_THREADS = 256


class RunningSums:
    def __init__(self, points: CudaPoints, k: int) -> None:
        xp = points.xp
        self.k, self.tally = k, points.empty_tally(k)
        self._kernel = points.kernel("sums.cu", "sum_moves")
        self._rows = *row_arguments(points.rows, points.scales), points.weights
        self._counted = xp.full(points.shape[0], -1, np.int32)
        self._totals = (
            *(xp.asarray(points.grids.sums), len(points.grids.sums), self.tally.sums),
            *(xp.asarray(points.grids.weights), len(points.grids.weights), self.tally.weights),
        )

    def update(self, labels: Array, status: Array | None = None) -> Tally:
        moves = labels, self._counted, self.k
        self._kernel.over(len(labels), _THREADS, *self._rows, *moves, *self._totals, status)
        return self.tally


class RunningCounts:
    """For some columns of uint8 rows, each cluster's weight at each value."""

    def __init__(self, points: CudaPoints, k: int, columns: slice) -> None:
        xp, rows, limbs = points.xp, points.rows[:, columns], len(points.grids.weights)
        self.k = k
        self._kernel = points.kernel("sums.cu", "count_moves")
        self._rows = *row_arguments(rows, None), points.weights
        self._counted = xp.full(len(rows), -1, np.int32)
        self._counts = xp.zeros((limbs, k, rows.shape[1], 256))
        self._grid = xp.asarray(points.grids.weights), limbs

    def medians(self, labels: Array) -> Array:
        moves = labels, self._counted, self.k
        self._kernel.over(len(labels), _THREADS, *self._rows, *moves, *self._grid, self._counts)
        return median_of_counts(self._counts)

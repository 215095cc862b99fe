"""Totals for each cluster, kept up to date by reading only the rows that change cluster."""

import numpy as np

from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.medians import median_of_counts
from gpukmeans.core.sums import Grids, Tally

_THREADS = 256


def _no_labels(cells: Array) -> Array:
    """-1 for each row. Setting the bytes compiles nothing."""
    labels = namespace(cells).empty(len(cells), np.int32)
    labels.data.memset_async(0xFF, labels.nbytes)
    return labels


class RunningSums:
    """Each cluster's exact sum of rows, and its weight."""

    def __init__(self, rows: KernelRows, weights: Array | None, grids: Grids, k: int) -> None:
        """For a stack, ``grids.sums`` has a line for each problem."""
        xp = namespace(rows.cells)
        self.k, self.tally = k, Tally.empty(xp, grids, k, rows.cells.shape[1])
        self._kernel, self._threads = rows.kernel("sums.cu", "sum_moves"), rows.each(rows.n_each)
        self._rows = *rows.arguments(), weights
        self._counted = _no_labels(rows.cells)
        self._totals = (
            *(xp.asarray(grids.sums), len(self.tally.sums), self.tally.sums),
            *(xp.asarray(grids.weights), len(grids.weights), self.tally.weights),
        )

    def update(self, labels: Array, status: Array | None = None) -> Tally:
        moves = labels, self._counted, self.k
        self._kernel.over(self._threads, _THREADS, *self._rows, *moves, *self._totals, status)
        return self.tally


class RunningHistograms:
    """For uint8 cells, each cluster's weight at each value of each column."""

    def __init__(self, cells: Array, weights: Array | None, grids: Grids, k: int) -> None:
        xp, rows, limbs = namespace(cells), KernelRows(cells, None, False), len(grids.weights)
        self.k = k
        self._kernel = rows.kernel("sums.cu", "count_moves")
        self._rows = *rows.arguments(), weights
        self._counted = _no_labels(cells)
        self._counts = xp.zeros((limbs, k, cells.shape[1], 256))
        self._grid = xp.asarray(grids.weights), limbs

    def medians(self, labels: Array) -> Array:
        moves = labels, self._counted, self.k
        self._kernel.over(len(labels), _THREADS, *self._rows, *moves, *self._grid, self._counts)
        return median_of_counts(self._counts)

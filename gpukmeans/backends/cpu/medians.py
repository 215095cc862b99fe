"""Medians that are found again only for the clusters whose rows have changed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.array.medians import medians_by_sorting
from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.storage import cell, factor
from gpukmeans.backends.cpu.sums import NOWHERE
from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import slices
from gpukmeans.core.medians import median_of_counts

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.points import CpuPoints

_SLAB = 32


class RunningMedians:
    def __init__(self, points: CpuPoints, k: int) -> None:
        self.k = k
        n_rows, n_columns = points.shape
        self._counted = np.full(n_rows, NOWHERE, np.int32)
        self._medians = np.zeros((k, n_columns))
        # Bytes keep running counts, where those take less room than the rows.
        shape = len(points.weight_grid), k, n_columns, 256
        counts_pay = points.cells.dtype == np.uint8 and 8 * 256 * shape[0] * k <= n_rows
        self._counts = np.zeros(shape) if counts_pay else None

    def update(self, points: CpuPoints, labels: np.ndarray) -> np.ndarray:
        moved = np.flatnonzero(labels != self._counted)
        sources, targets = self._counted[moved], labels[moved]
        self._counted[moved] = targets
        changed = np.zeros(self.k, bool)
        changed[sources[sources != NOWHERE]] = changed[targets] = True
        if self._counts is None:
            self._medians[changed] = medians_by_sorting(points, labels, self.k, changed)[changed]
        else:
            self._recount(points, self._counts, (moved, sources, targets), changed)
        return self._medians

    def _recount(
        self, points: CpuPoints, counts: np.ndarray, moves: tuple, changed: np.ndarray
    ) -> None:
        (rows, _, weights), (moved, sources, targets) = points.kernel_data, moves

        def task(slab: slice) -> None:
            columns = slab.start, slab.stop
            _move_rows(rows, weights, points.weight_grid, moved, sources, targets, *columns, counts)
            self._medians[changed, slab] = median_of_counts(counts[:, changed, slab])

        for_each(task, slices(points.shape[1], _SLAB))


@kernel
def _move_rows(
    rows: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    moved: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    first_column: int,
    last_column: int,
    counts: np.ndarray,
) -> None:
    for move, row in enumerate(moved):
        weight, source, target = factor(weights, row), sources[move], np.uintp(targets[move])
        for limb in range(len(grid)):
            piece = (weight + grid[limb]) - grid[limb]
            weight -= piece
            for j in range(first_column, last_column):
                counts[limb, target, j, cell(rows, row, j)] += piece
                if source != NOWHERE:
                    counts[limb, source, j, cell(rows, row, j)] -= piece

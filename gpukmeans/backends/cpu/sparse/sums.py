"""Running sums of sparse rows, touched only for the rows that change cluster."""

import numpy as np

from gpukmeans.backends.cpu.cells import factor
from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.limbs import split_off
from gpukmeans.backends.cpu.sparse.reference import Cells, row_of
from gpukmeans.backends.cpu.sums import NOWHERE
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.sums import Tally


class SparseSums:
    """Threads share out the clusters, since sums of their own would be too wide to repay."""

    def __init__(self, cells: Cells, grids: tuple[np.ndarray, np.ndarray], empty: Tally) -> None:
        self.k = empty.weights.shape[1]
        self.tally = empty
        self._cells, self._grids = cells, grids
        self._counted = np.full(len(cells.indptr) - 1, NOWHERE, np.int32)

    def update(self, labels: np.ndarray) -> np.ndarray:
        """Bring the tally up to date, and return the clusters that gained or lost a row."""
        cells, tally = self._cells, self.tally
        moved = np.flatnonzero(labels != self._counted)
        moves = moved, self._counted[moved], labels[moved]
        touched = np.zeros(self.k, bool)
        work = 60 * len(tally.sums) * len(moved) * (len(cells.data) / len(labels) + 1)

        def task(s: slice) -> None:
            rest, sums = np.empty(cells.longest), (tally.sums, tally.weights, touched)
            _move_rows(cells, *self._grids, *moves, s.start, s.stop, rest, *sums)

        for_each(task, row_ranges(self.k, work / self.k + 1))
        self._counted[:] = labels
        return np.flatnonzero(touched)


@kernel
def _move_rows(
    cells: Cells,
    grid: np.ndarray,
    weight_grid: np.ndarray,
    moved: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    first_cluster: int,
    last_cluster: int,
    rest: np.ndarray,
    sums: np.ndarray,
    weight_sums: np.ndarray,
    touched: np.ndarray,
) -> None:
    for move in range(2 * len(moved)):
        cluster, sign = (targets[move >> 1], 1.0) if move & 1 else (sources[move >> 1], -1.0)
        if not first_cluster <= cluster < last_cluster:
            continue
        touched[cluster], row = True, moved[move >> 1]
        columns, data = row_of(cells, row)
        scale, weight = factor(cells.scales, row), factor(cells.weights, row)
        for i in range(len(data)):
            rest[i] = np.float64(data[i]) * scale * weight
        for limb in range(len(grid)):
            line, rounder = sums[limb, cluster], grid[limb]
            for i in range(len(data)):
                piece, rest[i] = split_off(rest[i], rounder)
                line[columns[i]] += sign * piece
        for limb in range(len(weight_grid)):
            piece, weight = split_off(weight, weight_grid[limb])
            weight_sums[limb, cluster] += sign * piece

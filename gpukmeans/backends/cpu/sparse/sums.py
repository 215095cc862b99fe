"""Running sums of sparse rows, touched only for the rows that change cluster."""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.limbs import split_off
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.sparse.reference import Csr, prefetch_row, row_of
from gpukmeans.backends.cpu.sums import NOWHERE
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.sums import Grids, Tally


class SparseSums:
    """Threads divide the clusters among them, since sums of their own would be too wide to pay."""

    def __init__(self, csr: Csr, grids: Grids, empty: Tally) -> None:
        self.k = empty.weights.shape[1]
        self.tally = empty
        self._csr, self._grids = csr, grids
        self._counted = np.full(len(csr.indptr) - 1, NOWHERE, np.int32)

    def update(self, labels: np.ndarray) -> np.ndarray:
        """Bring the tally up to date, and return the clusters that gained or lost a row."""
        csr, tally = self._csr, self.tally
        moved = np.flatnonzero(labels != self._counted)
        moves = np.stack([labels[moved], self._counted[moved]], axis=1).ravel()
        # One cluster's sums at a time stay in cache. NumPy sorts 16-bit integers in linear time.
        order = np.argsort(moves.astype(np.int16) if self.k < 1 << 15 else moves, kind="stable")
        starts = moves[order].searchsorted(np.arange(self.k + 1))  # They pass over NOWHERE.
        work = 60 * len(tally.sums) * len(moved) * (len(csr.data) / len(labels) + 1)

        def task(s: slice) -> None:
            own, rest = order[starts[s.start] : starts[s.stop]], np.empty(csr.longest)
            _move_rows(csr, *self._grids, moved, moves, own, rest, tally.sums, tally.weights)

        for_each(task, row_ranges(self.k, work / self.k + 1))
        self._counted[:] = labels
        return np.flatnonzero(np.diff(starts))


@kernel
def _move_rows(
    csr: Csr,
    grid: np.ndarray,
    weight_grid: np.ndarray,
    moved: np.ndarray,
    moves: np.ndarray,
    order: np.ndarray,
    rest: np.ndarray,
    sums: np.ndarray,
    weight_sums: np.ndarray,
) -> None:
    """Add rows to, and take them from, ``sums`` (limbs, k, d) and ``weight_sums`` (limbs, k).

    Row ``moved[i]`` joins cluster ``moves[2 * i]`` and leaves ``moves[2 * i + 1]``. This call makes
    the moves that ``order`` lists, exactly. ``rest`` (longest,) is scratch space.
    """
    for turn, move in enumerate(order):
        prefetch_row(csr, moved[order[min(turn + 2, len(order) - 1)] >> 1])
        row, cluster, sign = moved[move >> 1], moves[move], -1.0 if move & 1 else 1.0
        columns, data = row_of(csr, row)
        scale, weight = factor(csr.scales, row), factor(csr.weights, row)
        for i in range(len(data)):
            rest[i] = np.float64(data[i]) * scale * weight
        for limb in range(len(grid)):
            limb_sums, rounder = sums[limb, cluster], grid[limb]
            for i in range(len(data)):
                piece, rest[i] = split_off(rest[i], rounder)
                limb_sums[columns[i]] += sign * piece
        for limb in range(len(weight_grid)):
            piece, weight = split_off(weight, weight_grid[limb])
            weight_sums[limb, cluster] += sign * piece

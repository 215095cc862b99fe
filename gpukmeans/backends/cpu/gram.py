"""The products of every pair of columns of bytes, in integers."""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.panel_tiles import PANEL_ROWS, panel_products
from gpukmeans.backends.cpu.simd.vectors import load, store
from gpukmeans.backends.cpu.storage import for_kernels, round_up
from gpukmeans.backends.cpu.tasks import add_matrices
from gpukmeans.backends.threads import gather, thread_count
from gpukmeans.core.arrays import slices
from gpukmeans.core.batches import BYTE_MIDDLE

_LANES = 16
_PAIRS = 128
"""Pairs of rows that are multiplied while they are in cache."""

_MOST_ROWS = 1 << 16  # Each product is at most 2**14, and they are added in int32.


def byte_products(block: np.ndarray) -> np.ndarray:
    """As ``core.batches.byte_products``, on a CPU that ``MULTIPLIES_PAIRS``."""
    rows, (n_rows, n_columns) = for_kernels(block), block.shape
    width = round_up(n_columns, _LANES * PANEL_ROWS // 2)

    def task(part: slice) -> np.ndarray:
        upper = aligned((width, width), np.int32)
        # An odd number of cache lines wide, so that a column's cells do not evict each other.
        pairs = aligned((_PAIRS, round_up(width, 2 * _LANES) + _LANES), np.int32)
        _add_products(rows, part.start, part.stop, pairs, upper)
        return upper[:n_columns, :n_columns]

    # Each task has a matrix of its own to clear and add, so there are as few as may be.
    length = min(max(-(-n_rows // thread_count()), 2048), _MOST_ROWS)
    upper = np.triu(add_matrices(gather(task, slices(n_rows, length))))
    return upper + np.triu(upper, 1).T


@kernel
def _add_products(
    rows: np.ndarray, start: int, stop: int, pairs: np.ndarray, upper: np.ndarray
) -> None:
    """Add the exact products of the centred bytes ``rows[start:stop]`` to the int32 ``upper``.

    ``upper`` is (padded d, padded d), and only its upper triangle has meaning. ``pairs``
    (_PAIRS, padded d) is scratch space, where each int32 holds a column's cells from two rows.
    """
    width, stride = len(upper), pairs.shape[1]
    for first in range(start, stop, 2 * _PAIRS):
        n_pairs = (min(2 * _PAIRS, stop - first) + 1) // 2
        for pair in range(n_pairs):
            row = first + 2 * pair
            for j in range(rows.shape[1]):
                even = cell(rows, row, j) - np.int32(BYTE_MIDDLE)
                odd = cell(rows, row + 1, j) - np.int32(BYTE_MIDDLE) if row + 1 < stop else 0
                pairs[pair, j] = even & 0xFFFF | odd << 16
        for j in range(0, width, _LANES):
            for i in range(0, j + _LANES, PANEL_ROWS):
                indices = i, i + 1, i + 2, i + 3, i + 4, i + 5
                sums = panel_products(pairs.T, indices, pairs, j, stride, n_pairs)
                for r, vector in enumerate(sums):
                    offset = (i + r) * width + j
                    store(upper, offset, load(upper, offset) + vector)

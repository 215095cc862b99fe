"""Blocks of rows, for threads to share. Their ends never depend on the number of threads."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gpukmeans.backends.threads import gather
from gpukmeans.core.arrays import Namespace, slices

_BLOCK_CELLS = 1 << 16


def row_blocks(n_rows: int, n_cells: int, xp: Namespace = np) -> list[slice]:
    """Equal blocks for work on ``n_cells`` in all. A GPU takes the rows as one."""
    n_blocks = max(n_cells // _BLOCK_CELLS, 1) if xp is np else 1
    return list(slices(n_rows, -(-n_rows // n_blocks)))


def rows_of(matrix: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """``matrix[rows]``, many times faster."""
    starts = matrix.indptr[rows.start : rows.stop + 1]
    cells = slice(starts[0], starts[-1])
    stored = matrix.data[cells], matrix.indices[cells], starts - starts[0]
    return sparse.csr_array(stored, shape=(len(starts) - 1, matrix.shape[1]))


def stack_blocks(
    block_for: Callable[[slice], sparse.csr_array], n_rows: int, n_cells: int
) -> sparse.csr_array:
    return sparse.vstack(gather(block_for, row_blocks(n_rows, n_cells)), format="csr")

"""A sparse matrix times a block of vectors, with the same bits on every run."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gpukmeans.backends.threads import for_each, gather
from gpukmeans.core.arrays import Array, Namespace, slices
from gpukmeans.estimators.graphs.blocks import rows_of

Product = Callable[[Array, Callable[[slice, Array], object]], None]
"""Multiplies some vectors, and hands each block of the result on with its rows, on any thread."""

_HOST_BLOCK_TERMS = 1 << 18
_DEVICE_BLOCK_TERMS = 1 << 24


def multiplier(matrix: sparse.csr_array, xp: Namespace, n_vectors: int) -> Product:
    return _by_scipy(matrix, n_vectors) if xp is np else _by_gathering(matrix, xp, n_vectors)


def _by_scipy(matrix: sparse.csr_array, n_vectors: int) -> Product:
    n_rows, n_blocks = matrix.shape[0], max(matrix.nnz * n_vectors // _HOST_BLOCK_TERMS, 1)
    parts = slices(n_rows, -(-n_rows // n_blocks))
    blocks = gather(lambda rows: (rows, rows_of(matrix, rows)), parts)

    def multiply(vectors: np.ndarray, use: Callable[[slice, Array], object]) -> None:
        for_each(lambda block: use(block[0], block[1] @ vectors), blocks)

    return multiply


def _by_gathering(matrix: sparse.csr_array, xp: Namespace, n_vectors: int) -> Product:
    """Rows of about one length are padded to a power of two, so that plain sums add them up."""
    lengths = np.diff(matrix.indptr)
    widths = 1 << np.ceil(np.log2(np.maximum(lengths, 1))).astype(int)
    blocks = []
    for width in np.unique(widths):
        alike, slots = np.flatnonzero(widths == width), np.arange(width)
        for part in slices(len(alike), _DEVICE_BLOCK_TERMS // (width * n_vectors)):
            rows = alike[part]
            filled = slots < lengths[rows, None]
            entries = (matrix.indptr[rows, None] + slots) * filled
            block = rows, matrix.indices[entries], (matrix.data[entries] * filled)[:, :, None]
            blocks.append([xp.asarray(each) for each in block])

    def multiply(vectors: Array, use: Callable[[slice, Array], object]) -> None:
        result = xp.empty(vectors.shape)
        for rows, columns, values in blocks:
            result[rows] = (vectors[columns] * values).sum(axis=1)
        use(slice(0, len(result)), result)

    return multiply

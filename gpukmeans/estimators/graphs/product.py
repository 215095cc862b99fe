"""A sparse matrix times a block of vectors, with the same bits on every run."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import Array, Namespace, slices

Product = Callable[[Array], Array]

_HOST_BLOCK_TERMS = 1 << 20
_DEVICE_BLOCK_TERMS = 1 << 24


def multiplier(matrix: sparse.csr_array, xp: Namespace, n_vectors: int) -> Product:
    return _by_scipy(matrix, n_vectors) if xp is np else _by_gathering(matrix, xp, n_vectors)


def _by_scipy(matrix: sparse.csr_array, n_vectors: int) -> Product:
    n_rows, n_blocks = matrix.shape[0], matrix.nnz * n_vectors // _HOST_BLOCK_TERMS
    if n_blocks < 2:
        return matrix.dot
    blocks = [(rows, matrix[rows]) for rows in slices(n_rows, -(-n_rows // n_blocks))]

    def multiply(vectors: np.ndarray) -> np.ndarray:
        result = np.empty(vectors.shape)
        for_each(lambda block: np.copyto(result[block[0]], block[1] @ vectors), blocks)
        return result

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

    def multiply(vectors: Array) -> Array:
        result = xp.empty(vectors.shape)
        for rows, columns, values in blocks:
            result[rows] = (vectors[columns] * values).sum(axis=1)
        return result

    return multiply

"""Matrix products over blocks of rows as they are stored, dense or sparse."""

import numpy as np

from gpukmeans.core.arrays import Array, namespace, slices

BATCH_CELLS = 1 << 22
# Up to these, a dense product takes about a millisecond, and spares the import of SciPy.
_FEW_GROUPS, _FEW_MARKS = 32, 1 << 19

# Bytes less 128 have products of at most 2**14, and float32 holds integers up to 2**24.
BYTE_MIDDLE = 128
EXACT_BYTE_TERMS = 1 << 10


def is_csr(block: Array) -> bool:
    return hasattr(block, "indptr")


def dense(block: Array) -> Array:
    return block.toarray() if is_csr(block) else block


def are_wide_host_bytes(block: Array) -> bool:
    """Whether products gain from ``centred_bytes``.

    A GPU stays in float64, which no setting of the user's can turn into TF32.
    """
    return isinstance(block, np.ndarray) and block.dtype == np.uint8 and block.shape[1] >= 32


def centred_bytes(block: np.ndarray) -> np.ndarray:
    return block - np.float32(BYTE_MIDDLE)


def byte_products(block: np.ndarray) -> np.ndarray:
    """The exact products of each pair of columns of ``centred_bytes``, at float32's speed."""
    products = np.zeros((block.shape[1],) * 2)
    for part in slices(len(block), EXACT_BYTE_TERMS):
        rows = centred_bytes(block[part])
        products += rows.T @ rows
    return products


def byte_sums(block: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Each group's exact sum of ``centred_bytes``, for up to 2**24 rows."""
    sums = np.zeros((n_groups, block.shape[1]))
    for group in np.flatnonzero(np.bincount(codes)).tolist():
        members = block if n_groups == 1 else block[codes == group]
        sums[group] = members.sum(axis=0, dtype=np.uint32) - float(BYTE_MIDDLE * len(members))
    return sums


def row_squares(block: Array) -> Array:
    """Each row's squared length."""
    if is_csr(block):
        return block.multiply(block).sum(axis=1)
    return namespace(block).einsum("ij,ij->i", block, block)


def sum_by_group(block: Array, codes: np.ndarray, n_groups: int) -> Array:
    """The dense sum of each group's rows. ``codes`` is on the host, with one group for each row."""
    xp, n_rows = namespace(block), block.shape[0]
    if n_groups == 1:
        return xp.ones((1, n_rows), block.dtype) @ block
    is_small = n_groups <= _FEW_GROUPS and n_groups * n_rows <= _FEW_MARKS and not is_csr(block)
    if xp is np and not is_small:
        from scipy.sparse import csc_array

        ones = np.ones(n_rows, block.dtype), codes, np.arange(n_rows + 1)
        return dense(csc_array(ones, (n_groups, n_rows)) @ block)
    # A product, because a GPU's scattered additions come in no fixed order.
    groups, codes = xp.arange(n_groups)[:, None], xp.asarray(codes)
    parts = slices(n_rows, BATCH_CELLS // n_groups)
    return sum((groups == codes[part]).astype(block.dtype) @ block[part] for part in parts)

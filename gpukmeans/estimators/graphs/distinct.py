"""Finding equal rows, whose copies would otherwise be each other's only neighbours."""

import numpy as np

from gpukmeans.core.arrays import Array, is_sparse, namespace, to_host
from gpukmeans.core.points import Points


def distinct_rows(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first copy, in order, and each row's place among those."""
    hashes = to_host(points.map(_hashes))
    if np.diff(np.sort(hashes)).all():  # A plain sort is many times faster than what follows.
        return np.arange(len(hashes)), np.arange(len(hashes))
    _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    order = firsts.argsort()
    return firsts[order], order.argsort()[places]


def _hashes(block: Array) -> Array:
    """64 bits for each row. Zeros add nothing, so a sparse row hashes as its dense form does."""
    xp = namespace(block)
    if not is_sparse(block):
        return _scramble(block, xp.arange(block.shape[1])).sum(axis=1)
    totals = np.zeros(len(block.data) + 1, np.uint64)
    np.cumsum(_scramble(block.data, block.indices), out=totals[1:])
    return np.diff(totals[block.indptr])


def _scramble(values: Array, columns: Array) -> Array:
    """The finaliser of SplitMix64, with a different first multiplier for each column."""
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)  # The sum turns -0.0 into 0.0.
    bits ^= bits >> np.uint64(30)
    bits *= (2 * columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits

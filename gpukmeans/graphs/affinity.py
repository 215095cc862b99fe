"""From lists of neighbours to a weighted graph."""

import numpy as np
from scipy import sparse

_DECAY = 10 / 3  # In the logarithm of the weight, over the length of a list.
_ONE_WAY = 0.05


def affinities(neighbors: np.ndarray) -> sparse.csr_array:
    """Symmetric weights, high only where each of two rows is early in the other's list.

    Ranks need no scale, so dense and thin regions are treated alike. A link that is not returned
    often crosses a gap, and is kept only so that stray rows stay attached.
    """
    n_rows, count = neighbors.shape
    weights = np.tile(np.exp(-_DECAY * np.arange(count) / count), n_rows)
    starts = np.arange(n_rows + 1) * count
    outward = sparse.csr_array((weights, neighbors.ravel(), starts), shape=(n_rows, n_rows))
    inward = outward.T.tocsr()
    outward = inward.T.tocsr()  # With sorted rows, which SciPy combines faster.
    return outward.multiply(inward).sqrt() + _ONE_WAY * (outward + inward)

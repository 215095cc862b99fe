"""From lists of neighbours to a weighted graph."""

import numpy as np
from scipy import sparse

_DECAY = 10 / 3  # In the logarithm of the weight, over the length of a list.
_LEAST_ONE_WAY = 0.1  # Keeps the weight of a rare link above zero.


def affinities(neighbors: np.ndarray) -> sparse.csr_array:
    """Symmetric weights, high only where each of two rows is early in the other's list.

    Ranks need no scale, so dense and thin regions are treated alike. Where most links are returned,
    as in few dimensions, one that is not often crosses a gap. Where many are not, that says little.
    So the rarer one-way links are, the less they weigh.
    """
    n_rows, count = neighbors.shape
    weights = np.tile(np.exp(-_DECAY * np.arange(count) / count), n_rows)
    starts = np.arange(n_rows + 1) * count
    outward = sparse.csr_array((weights, neighbors.ravel(), starts), shape=(n_rows, n_rows))
    inward = outward.T.tocsr()
    outward = inward.T.tocsr()  # With sorted rows, which SciPy combines faster.
    mutual = outward.multiply(inward).sqrt()
    one_way = max(1 - mutual.nnz / outward.nnz, _LEAST_ONE_WAY)
    return mutual + one_way**2 * (outward + inward)

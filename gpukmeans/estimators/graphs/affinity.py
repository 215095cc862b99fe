"""From lists of neighbours to a weighted graph."""

import numpy as np
from scipy import sparse

from gpukmeans.backends.threads import gather
from gpukmeans.estimators.graphs.blocks import row_blocks, rows_of, stack_blocks

_DECAY = 10 / 3  # In the logarithm of the weight, over the length of a list.
_LEAST_ONE_WAY = 0.1  # Keeps the weight of a rare link above zero.


def affinities(neighbors: np.ndarray) -> sparse.csr_array:
    """Symmetric weights, high only where each of two rows is early in the other's list.

    Ranks need no scale, so dense and thin regions are treated alike. Where most links are returned,
    as in few dimensions, one that is not often crosses a gap. Where many are not, that says little.
    So the rarer one-way links are, the less they weigh.
    """
    n_rows, count = neighbors.shape
    by_rank = np.exp(-_DECAY * np.arange(count) / count)

    def links_from(rows: slice) -> sparse.csr_array:
        ranks = neighbors[rows].argsort(axis=1)  # SciPy combines sorted rows faster.
        ends = np.take_along_axis(neighbors[rows], ranks, 1).astype(np.int32)
        starts = np.arange(0, ranks.size + 1, count, dtype=np.int32)
        links = by_rank[ranks.ravel()], ends.ravel(), starts
        return sparse.csr_array(links, shape=(len(ranks), n_rows))

    outward = stack_blocks(links_from, n_rows, neighbors.size)
    inward = outward.T.tocsr()

    def both_ways(rows: slice) -> tuple[sparse.csr_array, sparse.csr_array]:
        out, back = rows_of(outward, rows), rows_of(inward, rows)
        return out.multiply(back).sqrt(), out + back

    blocks = gather(both_ways, row_blocks(n_rows, neighbors.size))
    one_way = max(1 - sum(mutual.nnz for mutual, _ in blocks) / outward.nnz, _LEAST_ONE_WAY)
    return sparse.vstack(gather(lambda each: each[0] + one_way**2 * each[1], blocks), format="csr")

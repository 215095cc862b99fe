"""The pieces of the graph in which each row leads to its neighbours."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpukmeans.backends.threads import gather
from gpukmeans.estimators.graphs.blocks import row_blocks


class Components(NamedTuple):
    n_weak: int
    weak: np.ndarray
    """Each row's component, if links lead both ways."""
    strong: np.ndarray
    """Each row's component, among rows that all lead to each other."""


def components_of(neighbors: np.ndarray) -> Components:
    """One thread must search the graph, so it does so once. Few links join strong components."""
    n_rows, count = neighbors.shape
    starts = np.arange(n_rows + 1) * count
    graph = sparse.csr_array((np.ones(neighbors.size), neighbors.ravel(), starts), (n_rows, n_rows))
    n_strong, strong = connected_components(graph, connection="strong")

    def links_between(rows: slice) -> np.ndarray:
        ends = strong.take(neighbors[rows])
        owners, ranks = np.nonzero(ends != strong[rows, None])
        return np.stack([strong[rows][owners], ends[owners, ranks]])

    sources, targets = np.hstack(gather(links_between, row_blocks(n_rows, neighbors.size)))
    between = sparse.csr_array((np.ones(len(sources)), (sources, targets)), (n_strong, n_strong))
    n_weak, weak = connected_components(between, directed=False)
    return Components(n_weak, weak[strong], strong)

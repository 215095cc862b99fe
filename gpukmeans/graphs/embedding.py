"""Coordinates in which k-means finds the parts of a graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpukmeans.core.arrays import Array, namespace, to_host
from gpukmeans.graphs.affinity import affinities
from gpukmeans.graphs.spectrum import lowest_eigenvectors


def embed(
    rows: Array, neighbors: np.ndarray, n_parts: int, rng: np.random.Generator
) -> tuple[Array, bool]:
    """A point for each row, and whether the eigenvectors converged.

    The points are the rows of the lowest eigenvectors, at length 1 (Ng, Jordan and Weiss).
    """
    xp, graph = namespace(rows), affinities(neighbors)
    # In a symmetric graph the strong components are the components, and are quicker to find.
    n_components, components = connected_components(graph, connection="strong")
    if n_components == n_parts:
        return xp.asarray(np.eye(n_parts)[components]), True
    if n_components > n_parts:
        # Any grouping of whole components cuts no edge, so it is left to where they lie.
        return xp.asarray(_means(to_host(rows), components)[components]), True
    vectors, converged = lowest_eigenvectors(graph, n_parts, xp, rng)
    return vectors / xp.sqrt((vectors**2).sum(axis=1, keepdims=True)), converged


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    shares = 1 / np.bincount(groups)[groups]
    return sparse.csr_array((shares, (groups, np.arange(len(rows))))) @ rows

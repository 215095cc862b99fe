"""Coordinates in which k-means finds the parts of a graph."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpukmeans.core.arrays import Array, namespace, to_host
from gpukmeans.estimators.graphs.affinity import affinities
from gpukmeans.estimators.graphs.brute_force import closest
from gpukmeans.estimators.graphs.spectrum import lowest_eigenvectors

_MOST_SHARE_IN_SMALL_COMPONENTS = 0.05
_MOST_LANDMARKS = 10_000


class Embedding(NamedTuple):
    points: Array
    """One for each row."""
    cuts_edges: bool = False
    """False if the graph was in enough pieces already."""
    converged: bool = True


def embed(rows: Array, neighbors: np.ndarray, n_parts: int, rng: np.random.Generator) -> Embedding:
    """The rows of the lowest eigenvectors, brought to length 1 (Ng, Jordan and Weiss)."""
    xp, graph = namespace(rows), affinities(neighbors)
    # In a symmetric graph the strong components are the components, and are quicker to find.
    n_components, components = connected_components(graph, connection="strong")
    if n_components >= n_parts:
        places = _place_components(to_host(rows), components, n_parts)
        return Embedding(xp.asarray(places[components]))
    vectors, converged = lowest_eigenvectors(graph, n_parts, xp, rng)
    lengths = xp.sqrt(xp.einsum("ij,ij->i", vectors, vectors))
    return Embedding(vectors / xp.where(lengths > 0, lengths, 1.0)[:, None], True, converged)


def _place_components(rows: np.ndarray, components: np.ndarray, n_parts: int) -> np.ndarray:
    """Any grouping of whole components cuts no edge, so it is left to where they lie."""
    sizes = np.bincount(components)
    means = sparse.csr_array((1 / sizes[components], (components, np.arange(len(rows))))) @ rows
    largest, small = np.split(np.argsort(-sizes, kind="stable"), [n_parts])
    if sizes[small].sum() > _MOST_SHARE_IN_SMALL_COMPONENTS * sizes[largest].mean():
        return means
    # The large components are the clusters, though they may share a mean, as nested rings do.
    places = np.zeros((len(sizes), n_parts))
    places[largest] = np.eye(n_parts)
    if len(small):
        landmarks = np.flatnonzero(np.isin(components, largest))
        landmarks = landmarks[:: -(-len(landmarks) // _MOST_LANDMARKS)]
        nearest = landmarks[closest(means[small], rows[landmarks], 1)[:, 0]]
        places[small] = places[components[nearest]]
    return places

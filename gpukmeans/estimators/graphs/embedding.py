"""Coordinates in which k-means finds the parts of a graph."""

from typing import NamedTuple, Self

import numpy as np

from gpukmeans.backends.threads import blas_threads
from gpukmeans.core.arrays import Array, namespace, to_host
from gpukmeans.estimators.graphs import distant
from gpukmeans.estimators.graphs.affinity import affinities
from gpukmeans.estimators.graphs.brute_force import closest
from gpukmeans.estimators.graphs.components import components_of
from gpukmeans.estimators.graphs.spectrum import lowest_eigenvectors

_MOST_SHARE_IN_SMALL_COMPONENTS = 0.05
_MOST_LANDMARKS = 10_000


class Embedding(NamedTuple):
    points: Array
    """One for each row."""
    weights: np.ndarray | None = None
    """What each point should weigh in k-means, unless all weigh the same."""
    cuts_edges: bool = False
    """False if the graph was in enough pieces already."""
    converged: bool = True
    lengths: np.ndarray | None = None
    """Each point's length among the random walk's eigenvectors, if it came from eigenvectors."""

    @classmethod
    def of(cls, vectors: Array, degrees: np.ndarray, converged: bool) -> Self:
        """From the eigenvectors of a normalised Laplacian."""
        # A node that is barely linked has only rounding in its row, which must not be magnified.
        floored = np.maximum(degrees, 1e-10 * degrees.max())
        squares = to_host(namespace(vectors).einsum("ij,ij->i", vectors, vectors))
        return cls(unit_rows(vectors), None, True, converged, np.sqrt(squares / floored))


@blas_threads(1)
def embed(
    rows: Array, neighbors: np.ndarray, copies: np.ndarray, n_parts: int, rng: np.random.Generator
) -> Embedding:
    """The rows of the lowest eigenvectors, brought to length 1 (Ng, Jordan and Weiss).

    ``copies`` says how many equal rows each row stands for.
    """
    xp, on_host = namespace(rows), to_host(rows)
    n_components, components, strong = components_of(neighbors)
    if n_components < n_parts:
        spread = distant.typical_spread(on_host, strong, neighbors.shape[1])
        leaders = distant.group_leaders(on_host, neighbors, copies, spread)
        if (leaders >= 0).any():
            spare = n_parts - max(len(np.unique(components[leaders < 0])), 1)
            neighbors = distant.detach_distant_groups(on_host, neighbors, leaders, copies, spare)
            n_components, components, _ = components_of(neighbors)
    if n_components >= n_parts:
        return Embedding(xp.asarray(_place_components(on_host, components, n_parts)[components]))
    graph = affinities(neighbors)
    vectors, converged = lowest_eigenvectors(graph, n_parts, xp, rng)
    weights = distant.weights_for_distant_components(on_host, components, copies, spread, n_parts)
    return Embedding.of(vectors, graph.sum(axis=1), converged)._replace(weights=weights)


def unit_rows(vectors: Array) -> Array:
    xp = namespace(vectors)
    lengths = xp.sqrt(xp.einsum("ij,ij->i", vectors, vectors))
    return vectors / xp.where(lengths > 0, lengths, 1.0)[:, None]


def _place_components(rows: np.ndarray, components: np.ndarray, n_parts: int) -> np.ndarray:
    """Any grouping of whole components cuts no edge, so it is left to where they lie."""
    sizes, means = np.bincount(components), distant.component_means(rows, components)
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

"""Graphs whose weights the caller gives or chooses, and their embedding."""

import warnings
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from gpukmeans.core.arrays import Array, Namespace, is_sparse, slices, to_host
from gpukmeans.core.batches import BATCH_CELLS
from gpukmeans.core.pairwise import Anchors
from gpukmeans.core.points import Points
from gpukmeans.errors import ClusteringWarning, InputError, Parameter
from gpukmeans.estimators.graphs.affinity import affinities
from gpukmeans.estimators.graphs.embedding import Embedding
from gpukmeans.estimators.graphs.spectrum import lowest_eigenvectors
from gpukmeans.support import wording

Graph: TypeAlias = np.ndarray | sparse.csr_array

_DIRECT_NODES = 500
_SHIFT = 1e-6  # It makes a Laplacian definite.
_SPARSE_SHARE = 0.05
_FAINT = 1e-3


def gaussian_graph(points: Points, gamma: float) -> np.ndarray:
    """``exp(-gamma * distance**2)`` for each pair of rows."""
    everyone = np.arange(points.shape[0])
    graph = to_host(Anchors(points, everyone, cosine=False).distances(everyone))
    graph *= graph
    graph *= -gamma
    return np.exp(graph, out=graph)


def symmetric_graph(table: Array) -> Graph:
    """A new graph, with the mean of each link's two weights."""
    table = to_host(table)
    if not is_sparse(table) and np.count_nonzero(table) < _SPARSE_SHARE * table.size:
        table = sparse.csr_array(table.astype(np.float64, copy=False))
    graph = table.astype(np.float64, copy=False) + table.T
    graph /= 2
    return graph


def neighbor_graph(distances: Array, count: int) -> sparse.csr_array:
    """From a table of distances. A sparse one holds only those to each row's candidates."""
    table, n_rows = to_host(distances), distances.shape[0]
    if is_sparse(table):
        cells = sparse.coo_array(table)
        others = cells.row != cells.col
        owners, candidates = cells.row[others], cells.col[others]
        lengths = np.bincount(owners, minlength=n_rows)
        if not lengths.all():
            raise InputError(
                f"Row {lengths.argmin()} of ",
                Parameter("X"),
                " has no distance to another row. Give each row its nearest neighbours.",
            )
        by_distance = candidates[np.lexsort((cells.data[others], owners))]
        starts = lengths.cumsum() - lengths
        return affinities(by_distance[starts[:, None] + np.arange(min(count, lengths.min()))])
    lists = []
    for part in slices(n_rows, BATCH_CELLS // n_rows):
        lines = table[part].astype(np.float64)
        np.fill_diagonal(lines[:, part], np.inf)
        nearest = lines.argpartition(count - 1, axis=1)[:, :count]
        order = np.take_along_axis(lines, nearest, 1).argsort(axis=1, kind="stable")
        lists.append(np.take_along_axis(nearest, order, 1))
    return affinities(np.concatenate(lists))


def embed_graph(graph: Graph, n_parts: int, xp: Namespace, rng: np.random.Generator) -> Embedding:
    """As ``embed``, for a symmetric graph whose nodes have no coordinates. It spoils the graph."""
    graph = _link_lone_nodes(_without_loops(graph))
    degrees = graph.sum(axis=1)
    if not is_sparse(graph):
        vectors = _dense_eigenvectors(graph, degrees, n_parts, rng)
        return Embedding.of(xp.asarray(vectors), degrees, True)
    n_components, components = connected_components(graph, directed=False)
    if n_components >= n_parts:
        # Nothing says where the spare pieces belong, so they share the last cluster.
        ranks = np.argsort(-np.bincount(components), kind="stable").argsort()
        return Embedding(xp.asarray(np.eye(n_parts)[np.minimum(ranks, n_parts - 1)[components]]))
    vectors, converged = lowest_eigenvectors(graph, n_parts, xp, rng)
    return Embedding.of(vectors, degrees, converged)


def _without_loops(graph: Graph) -> Graph:
    if is_sparse(graph):
        return graph - sparse.diags_array(graph.diagonal())
    np.fill_diagonal(graph, 0)
    return graph


def _link_lone_nodes(graph: Graph) -> Graph:
    """Faintly, to the best-linked node. Cutting one off costs nothing, so it would be a cluster."""
    degrees = graph.sum(axis=1)
    if not len(lone := np.flatnonzero(degrees == 0)):
        return graph
    warnings.warn(
        f"The graph has {wording.count(len(lone), 'row')} with no link. Such a row's cluster means "
        "nothing, so leave it out, or link it, as a lower gamma or the neighbours' graph would.",
        ClusteringWarning,
        stacklevel=2,
    )
    hubs = np.full(len(lone), degrees.argmax())
    ends = np.append(lone, hubs), np.append(hubs, lone)
    weight = max(_FAINT * degrees.max() / len(lone), np.finfo(float).tiny)
    if is_sparse(graph):
        return graph + sparse.csr_array((np.full(2 * len(lone), weight), ends), graph.shape)
    graph[ends] = weight
    return graph


def _dense_eigenvectors(
    graph: np.ndarray, degrees: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The normalised Laplacian's lowest, which are the highest of its inverse."""
    scales = degrees**-0.5
    graph *= scales
    graph *= -scales[:, None]
    graph[graph > -1e-30] = 0  # Their products would be subnormal, which is very slow.
    np.fill_diagonal(graph, 1 + _SHIFT)
    if len(graph) <= max(_DIRECT_NODES, 4 * count):
        return np.linalg.eigh(graph)[1][:, :count]
    factor = linalg.cho_factor(graph.T, overwrite_a=True, check_finite=False)
    inverse = LinearOperator(
        graph.shape,
        lambda vector: linalg.cho_solve(factor, vector, check_finite=False),
        dtype=float,
    )
    return eigsh(inverse, count, v0=rng.normal(size=len(graph)), tol=1e-8)[1][:, ::-1]

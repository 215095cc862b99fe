"""The lowest eigenvectors of a graph's normalised Laplacian.

Iteration alone needs more steps the wider the graph is. So nodes are merged until the problem is
small enough to solve outright, and the answer is carried back level by level. What each level adds
is local, and a few rounds of Chebyshev-filtered subspace iteration (Zhou and Saad) find it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpukmeans import progress
from gpukmeans.core.arrays import Array, Namespace, namespace, to_host
from gpukmeans.estimators.graphs.product import Product, multiplier

_DIRECT_NODES = 200
_NODES_PER_VECTOR = 5
_SPARE_VECTORS = 4
_JITTER = 1.2
_MOST_ROUNDS = 30
_MOST_DEGREE = 12
_LEAST_GAIN, _MOST_GAIN = 10, 1e4  # A greater gain would leave the vectors nearly dependent.
_TOLERANCE = 5e-4


class Spectrum(NamedTuple):
    vectors: Array
    """Orthonormal columns."""
    converged: bool


def lowest_eigenvectors(
    graph: sparse.csr_array, count: int, xp: Namespace, rng: np.random.Generator
) -> Spectrum:
    """``graph`` is symmetric, and has at most ``count`` components."""
    width = count + max(_SPARE_VECTORS, count // 4)
    # A node's volume is the total degree of the original nodes that were merged into it.
    volumes, finer = graph.sum(axis=1), []
    while len(volumes) > max(_DIRECT_NODES, _NODES_PER_VECTOR * width):
        edges = graph.tocoo()
        # Where links are all alike, as along a line, ties would chain every node into one group.
        groups = _groups(edges, volumes * rng.uniform(1, _JITTER, len(volumes)))
        finer.append((_laplacian(graph, volumes), volumes, groups))
        graph, volumes = _merged(edges, groups), np.bincount(groups, volumes)

    vectors = np.linalg.eigh(_laplacian(graph, volumes).toarray())[1][:, :width].copy()
    vectors, converged = xp.asarray(vectors), True
    for done, (laplacian, fine_volumes, groups) in enumerate(reversed(finer)):
        progress.report("embedding", done, len(finer))
        shares = np.sqrt(fine_volumes / volumes[groups])
        vectors = vectors[xp.asarray(groups)] * xp.asarray(shares[:, None])
        if missing := width - vectors.shape[1]:  # The merging left too few nodes.
            vectors = xp.hstack([vectors, xp.asarray(rng.normal(size=(len(groups), missing)))])
        (vectors, converged), volumes = _subspace_iteration(laplacian, vectors, count), fine_volumes
    progress.report("embedding", len(finer), len(finer))
    return Spectrum(vectors[:, :count], converged)


def _laplacian(graph: sparse.csr_array, volumes: np.ndarray) -> sparse.csr_array:
    laplacian, scales = (sparse.diags_array(graph.sum(axis=1)) - graph).tocsr(), volumes**-0.5
    laplacian.data *= scales[laplacian.indices] * scales.repeat(np.diff(laplacian.indptr))
    return laplacian


def _groups(edges: sparse.coo_array, volumes: np.ndarray) -> np.ndarray:
    """Join each node to the neighbour with the greatest ratio of edge weight to volume."""
    n_nodes, ratios = len(volumes), edges.data / volumes[edges.col]
    strongest, partners = np.zeros(n_nodes), np.arange(n_nodes)
    np.maximum.at(strongest, edges.row, ratios)
    chosen = ratios == strongest[edges.row]
    partners[edges.row[chosen]] = edges.col[chosen]
    links = np.ones(n_nodes), partners, np.arange(n_nodes + 1)
    return connected_components(sparse.csr_array(links, shape=edges.shape), directed=False)[1]


def _merged(edges: sparse.coo_array, groups: np.ndarray) -> sparse.csr_array:
    starts, ends, n_groups = groups[edges.row], groups[edges.col], groups.max() + 1
    between = starts != ends
    links = edges.data[between], (starts[between], ends[between])
    return sparse.csr_array(links, shape=(n_groups, n_groups))


def _subspace_iteration(laplacian: sparse.csr_array, vectors: Array, count: int) -> Spectrum:
    """Improve all the vectors until the first ``count`` are good."""
    xp = namespace(vectors)
    multiply = multiplier(laplacian, xp, vectors.shape[1])
    ceiling = 2 * laplacian.diagonal().max()  # No eigenvalue is higher.
    highest = 0.0
    for _ in range(_MOST_ROUNDS):
        vectors = _filter(multiply, vectors, highest, ceiling)
        images = multiply(vectors)
        values, mixes = _ritz_pairs(to_host(vectors.T @ images), to_host(vectors.T @ vectors))
        vectors, images = vectors @ xp.asarray(mixes), images @ xp.asarray(mixes[:, :count])
        images -= vectors[:, :count] * xp.asarray(values[:count])
        if float(xp.einsum("ij,ij->j", images, images).max()) <= (_TOLERANCE * ceiling) ** 2:
            return Spectrum(vectors, True)
        highest = values[-1]
    return Spectrum(vectors, False)


def _ritz_pairs(matrix: np.ndarray, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # SciPy has this, but also a second BLAS, whose idle threads would spin against NumPy's.
    whitening = np.linalg.inv(np.linalg.cholesky(gram))
    values, mixes = np.linalg.eigh(whitening @ matrix @ whitening.T)
    return values, whitening.T @ mixes


def _filter(multiply: Product, vectors: Array, floor: float, ceiling: float) -> Array:
    """Apply the polynomial that grows fastest below ``floor`` while within 1 up to ``ceiling``."""
    least = math.tanh(math.acosh(_LEAST_GAIN) / _MOST_DEGREE / 2) ** 2
    floor = min(max(floor, least * ceiling), 0.9 * ceiling)
    middle, radius = (ceiling + floor) / 2, (ceiling - floor) / 2
    degree = min(_MOST_DEGREE, int(math.acosh(_MOST_GAIN) / math.acosh(middle / radius)))
    previous, current = vectors, (multiply(vectors) - middle * vectors) / radius
    for _ in range(degree - 1):
        following = multiply(current)
        following -= middle * current
        following *= 2 / radius
        following -= previous
        previous, current = current, following
    return current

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
from gpukmeans.backends.threads import add_up, blas_threads, for_each
from gpukmeans.core.arrays import Array, Namespace, namespace, to_host
from gpukmeans.estimators.graphs.blocks import row_blocks, rows_of, stack_blocks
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


@blas_threads(1)
def lowest_eigenvectors(
    graph: sparse.csr_array, count: int, xp: Namespace, rng: np.random.Generator
) -> Spectrum:
    """``graph`` is symmetric, and has at most ``count`` components."""
    width = count + max(_SPARE_VECTORS, count // 4)
    # A node's volume is the total degree of the original nodes that were merged into it.
    volumes, finer = graph.sum(axis=1), []
    while len(volumes) > max(_DIRECT_NODES, _NODES_PER_VECTOR * width):
        # Where links are all alike, as along a line, ties would chain every node into one group.
        groups = _groups(graph, volumes * rng.uniform(1, _JITTER, len(volumes)))
        finer.append((_laplacian(graph, volumes), volumes, groups))
        graph, volumes = _merged(graph, groups), np.bincount(groups, volumes)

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
    scales = volumes**-0.5

    def block_for(rows: slice) -> sparse.csr_array:
        edges, nodes = rows_of(graph, rows), np.arange(rows.start, rows.stop + 1, dtype=np.int32)
        degrees = edges.sum(axis=1), nodes[:-1], nodes - rows.start
        block = sparse.csr_array(degrees, shape=edges.shape) - edges
        block.data *= scales.take(block.indices) * scales[rows].repeat(np.diff(block.indptr))
        return block

    return stack_blocks(block_for, len(volumes), graph.nnz)


def _groups(graph: sparse.csr_array, volumes: np.ndarray) -> np.ndarray:
    """Join each node to the neighbour with the greatest ratio of edge weight to volume."""
    n_nodes = len(volumes)
    partners = np.arange(n_nodes)

    def choose(rows: slice) -> None:
        edges = rows_of(graph, rows)
        ratios, lengths = edges.data / volumes.take(edges.indices), np.diff(edges.indptr)
        linked = np.flatnonzero(lengths)
        strongest = np.maximum.reduceat(ratios, edges.indptr[linked])
        chosen = np.flatnonzero(ratios == strongest.repeat(lengths[linked]))
        first_chosen = chosen[chosen.searchsorted(edges.indptr[linked])]
        partners[rows.start + linked] = edges.indices[first_chosen]

    for_each(choose, row_blocks(n_nodes, graph.nnz))
    links = np.ones(n_nodes), partners, np.arange(n_nodes + 1)
    return connected_components(sparse.csr_array(links, shape=graph.shape), directed=False)[1]


def _merged(graph: sparse.csr_array, groups: np.ndarray) -> sparse.csr_array:
    """The total weight of the edges between each two groups."""
    n_nodes, n_groups = len(groups), int(groups.max()) + 1
    places = np.ones(n_nodes), groups, np.arange(n_nodes + 1, dtype=np.int32)
    members = sparse.csr_array(places, shape=(n_nodes, n_groups)).T.tocsr()
    ends, weights = np.empty_like(graph.indices), np.empty_like(graph.data)

    def lead_to_groups(rows: slice) -> None:
        starts = graph.indptr[rows.start : rows.stop + 1]
        edges = slice(starts[0], starts[-1])
        ends[edges] = groups.take(graph.indices[edges])
        # The product drops the edges within a group, once they weigh nothing.
        weights[edges] = graph.data[edges] * (ends[edges] != groups[rows].repeat(np.diff(starts)))

    for_each(lead_to_groups, row_blocks(n_nodes, graph.nnz))
    to_groups = sparse.csr_array((weights, ends, graph.indptr), shape=(n_nodes, n_groups))
    return stack_blocks(lambda rows: rows_of(members, rows) @ to_groups, n_groups, graph.nnz)


def _subspace_iteration(laplacian: sparse.csr_array, vectors: Array, count: int) -> Spectrum:
    """Improve all the vectors until the first ``count`` are good."""
    multiply = multiplier(laplacian, namespace(vectors), vectors.shape[1])
    ceiling = 2 * laplacian.data.max(initial=0)  # That is on the diagonal. No eigenvalue is higher.
    highest = 0.0
    for _ in range(_MOST_ROUNDS):
        vectors = _filter(multiply, vectors, highest, ceiling)
        values, squares = _rotate_to_ritz_vectors(multiply, vectors)
        if squares[:count].max() <= (_TOLERANCE * ceiling) ** 2:
            return Spectrum(vectors, True)
        highest = values[-1]
    return Spectrum(vectors, False)


def _rotate_to_ritz_vectors(multiply: Product, vectors: Array) -> tuple[np.ndarray, np.ndarray]:
    """It works in place. Returns the Ritz values, and the squared lengths of the residuals."""
    xp = namespace(vectors)
    images, blocks = xp.empty(vectors.shape), row_blocks(len(vectors), vectors.size, xp)
    multiply(vectors, images.__setitem__)

    def products(rows: slice) -> Array:
        return xp.stack([vectors[rows].T @ images[rows], vectors[rows].T @ vectors[rows]])

    values, mixes = _ritz_pairs(*to_host(add_up(products, blocks)))

    def rotate(rows: slice) -> Array:
        vectors[rows] = vectors[rows] @ xp.asarray(mixes)
        residuals = images[rows] @ xp.asarray(mixes) - vectors[rows] * xp.asarray(values)
        return xp.einsum("ij,ij->j", residuals, residuals)

    return values, to_host(add_up(rotate, blocks))


def _ritz_pairs(matrix: np.ndarray, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # SciPy has this, but also a second BLAS, whose idle threads would spin against NumPy's.
    whitening = np.linalg.inv(np.linalg.cholesky(gram))
    values, mixes = np.linalg.eigh(whitening @ matrix @ whitening.T)
    return values, whitening.T @ mixes


def _filter(multiply: Product, vectors: Array, floor: float, ceiling: float) -> Array:
    """Apply the polynomial that grows fastest below ``floor`` while within 1 up to ``ceiling``.

    It overwrites ``vectors``.
    """
    least = math.tanh(math.acosh(_LEAST_GAIN) / _MOST_DEGREE / 2) ** 2
    floor = min(max(floor, least * ceiling), 0.9 * ceiling)
    middle, radius = (ceiling + floor) / 2, (ceiling - floor) / 2
    degree = min(_MOST_DEGREE, int(math.acosh(_MOST_GAIN) / math.acosh(middle / radius)))
    previous, current = vectors, namespace(vectors).empty(vectors.shape)

    def first_term(rows: slice, image: Array) -> None:
        current[rows] = (image - middle * previous[rows]) / radius

    def next_term(rows: slice, image: Array) -> None:
        image -= middle * current[rows]
        image *= 2 / radius
        namespace(image).subtract(image, previous[rows], out=previous[rows])

    multiply(previous, first_term)
    for _ in range(degree - 1):
        multiply(current, next_term)
        previous, current = current, previous
    return current

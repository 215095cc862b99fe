import numpy as np
import pytest
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from gpukmeans.estimators.graphs import blocks, product, spectrum
from gpukmeans.estimators.graphs.affinity import affinities
from gpukmeans.estimators.graphs.components import components_of
from tests import fake_gpu
from tests.samples import blobs


def graph_of(rows):
    return affinities(KDTree(rows).query(rows, 11)[1][:, 1:])


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (blobs(50, 2, 1), 5),
        (blobs(700, 2, 1), 3),
        (blobs(700, 2, 3, spread=50), 6),
        (blobs(700, 20, 8, spread=1), 8),
        (blobs(700, 50, 1), 4),
        (blobs(700, 5, 30), 30),
    ],
    ids=["tiny", "plane", "disconnected", "clusters", "noise", "many"],
)
def test_the_vectors_cut_as_little_as_the_exact_ones(rows, count, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 1000)
    monkeypatch.setattr(product, "_HOST_BLOCK_TERMS", 20_000)
    graph = graph_of(rows)
    laplacian = csgraph.laplacian(graph, normed=True)
    exact = np.linalg.eigvalsh(laplacian.toarray())[:count]
    vectors, converged = spectrum.lowest_eigenvectors(graph, count, np, np.random.default_rng(0))
    assert converged
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-6)
    found = np.diag(vectors.T @ laplacian @ vectors)
    np.testing.assert_allclose(found, exact, rtol=0.05, atol=1e-5)


def test_affinities_in_blocks_are_those_of_the_definition(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 300)
    rows = blobs(200, 5, 2)
    neighbors, outward = KDTree(rows).query(rows, 11)[1][:, 1:], np.zeros((200, 200))
    np.put_along_axis(outward, neighbors, np.exp(-np.arange(10) / 3), axis=1)
    mutual = np.sqrt(outward * outward.T)
    one_way = 1 - np.count_nonzero(mutual) / neighbors.size
    expected = mutual + one_way**2 * (outward + outward.T)
    np.testing.assert_allclose(affinities(neighbors).toarray(), expected)


@pytest.mark.parametrize("count", [1, 2, 3, 10])
def test_components_are_those_of_the_symmetric_graph(count, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 100)
    rows = blobs(500, 2, 3, spread=50)
    neighbors = KDTree(rows).query(rows, count + 1)[1][:, 1:]
    n_expected, expected = csgraph.connected_components(affinities(neighbors))
    found = components_of(neighbors)
    assert found.n_weak == n_expected == len(set(zip(found.weak, expected, strict=True)))


def test_running_out_of_rounds_is_reported(monkeypatch):
    monkeypatch.setattr(spectrum, "_MOST_ROUNDS", 1)
    graph = graph_of(blobs(700, 50, 1))
    assert not spectrum.lowest_eigenvectors(graph, 4, np, np.random.default_rng(0)).converged


def test_products_in_blocks_equal_scipys_on_the_cpu_and_cuda(monkeypatch):
    monkeypatch.setattr(product, "_HOST_BLOCK_TERMS", 1000)
    monkeypatch.setattr(product, "_DEVICE_BLOCK_TERMS", 1000)
    graph, vectors = graph_of(blobs(300, 30, 1)), blobs(300, 4, 1)

    def multiplied(xp):
        result = xp.empty(vectors.shape)
        product.multiplier(graph, xp, 4)(xp.asarray(vectors), result.__setitem__)
        return result

    np.testing.assert_array_equal(multiplied(np), graph @ vectors)
    with fake_gpu.installed() as machine:
        found = multiplied(machine.cupy).get()
    np.testing.assert_allclose(found, graph @ vectors, atol=1e-12)

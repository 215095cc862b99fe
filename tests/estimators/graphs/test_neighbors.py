import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from gpukmeans import KMeans
from gpukmeans.backends import dispatch
from gpukmeans.core.metric import EUCLIDEAN
from gpukmeans.estimators.graphs import neighbors
from gpukmeans.estimators.graphs.distinct import distinct_rows
from tests import fake_gpu
from tests.samples import awkward, blobs


def quantize(rows, n_cells):
    return KMeans(n_cells, n_init=1, random_state=0).fit(rows).cluster_centers_


def search(rows, count, quantizer=quantize):
    return neighbors.nearest_neighbors(rows, count, quantizer, np.random.default_rng(0))


def true_neighbors(rows, count, n_queries=None):
    return cdist(rows[:n_queries], rows).argsort(axis=1)[:, 1 : count + 1]


@pytest.mark.parametrize("kind", ["float64", "far float64", "tiny float64", "huge float64"])
@pytest.mark.parametrize(("n", "d", "count"), [(2, 1, 1), (11, 20, 10), (301, 3, 7), (301, 20, 7)])
def test_few_rows_get_their_exact_neighbors(kind, n, d, count):
    rows = awkward(kind, n, d)
    np.testing.assert_array_equal(search(rows, count), true_neighbors(rows, count))


def test_the_index_finds_nearly_all_neighbors_in_linear_work(monkeypatch):
    pairs, closest = [], neighbors.closest

    def counted(queries, candidates, count):
        pairs.append(len(queries) * len(candidates))
        return closest(queries, candidates, count)

    monkeypatch.setattr(neighbors, "closest", counted)
    rows = blobs(20_000, 12, 20)
    found, expected = search(rows, 10)[:200], true_neighbors(rows, 10, 200)
    assert (found[:, :, None] == expected[:, None]).any(axis=1).mean() > 0.98
    assert sum(pairs) < 3000 * len(rows)


def test_a_row_alone_in_its_cell_still_gets_neighbors():
    rows = blobs(5000, 12, 1)
    rows[0] += 1000
    found = search(rows, 10, lambda _, n_cells: rows[:n_cells])
    np.testing.assert_array_equal(found[0], true_neighbors(rows, 10, 1)[0])


def test_cuda_searches_the_same_cells(monkeypatch):
    monkeypatch.setattr(neighbors, "_EXACT_ROWS", 0)
    monkeypatch.setattr(neighbors, "_CELL_ROWS", 30)
    rows = blobs(700, 12, 5)
    expected = search(rows, 5, lambda sample, n_cells: sample[:n_cells])
    with fake_gpu.installed() as machine:
        found = search(machine.cupy.asarray(rows), 5, lambda sample, n_cells: sample[:n_cells])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_distinct_rows_are_those_that_numpy_finds(store):
    rows = np.random.default_rng(0).choice([0.0, -0.0, 1, -1, 2, 1e-300], size=(5000, 5))
    firsts, places = dispatch.run(distinct_rows, store(rows), None, EUCLIDEAN, device="cpu", work=0)
    np.testing.assert_array_equal(firsts, np.sort(np.unique(rows, True, axis=0)[1]))
    np.testing.assert_array_equal(rows[firsts][places], rows)

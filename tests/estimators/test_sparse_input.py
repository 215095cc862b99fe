"""The estimators on SciPy's sparse matrices."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from gpukmeans import ClusteringWarning, InputError, KMeans, KMedians
from tests import fake_gpu

VARIANTS = [
    (KMeans, "euclidean"),
    (KMeans, "cosine"),
    (KMeans, "manhattan"),
    (KMedians, "manhattan"),
    (KMedians, "euclidean"),
]


def documents(n_rows=120, n_columns=30, seed=0):
    rng = np.random.default_rng(seed)
    rates = rng.random((4, n_columns)) ** 3
    stored = rng.random((n_rows, n_columns)) < rates[np.arange(n_rows) % 4]
    return stored * (0.5 + rng.random(stored.shape))


@pytest.mark.parametrize(("model", "metric"), VARIANTS)
@pytest.mark.parametrize("refine", [False, True])
def test_sparse_rows_agree_with_dense_ones(model, metric, refine, device):
    X, weights = documents(), np.random.default_rng(1).random(120)
    rows = sparse.csr_array(X)
    params = {"metric": metric, "init": X[:4], "refine": refine, "random_state": 0, "max_iter": 9}
    dense = model(4, device="cpu", **params).fit(X, sample_weight=weights)
    found = model(4, device=device, **params).fit(rows, sample_weight=weights)
    assert found.labels_.tolist() == found.predict(rows).tolist() == dense.labels_.tolist()
    assert found.n_iter_ == dense.n_iter_
    np.testing.assert_allclose(found.cluster_centers_, dense.cluster_centers_, atol=1e-14)
    np.testing.assert_allclose(found.transform(rows), dense.transform(X), atol=1e-13)
    assert (found.nearest(rows, 2)[0] == dense.nearest(X, 2)[0]).all()
    assert found.score(rows) == pytest.approx(dense.score(X), rel=1e-13)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.longdouble])
def test_storage_changes_nothing_and_is_not_changed(dtype, device):
    X = (3 * documents()).astype(dtype)
    expected = KMeans(4, n_init=1, random_state=0).fit(sparse.coo_matrix(X.astype(float)))
    # Every zero is stored, and the indices are wide.
    parts = X.ravel(), np.tile(np.arange(30), 120), np.arange(121) * 30
    for part in parts:
        part.flags.writeable = False
    found = KMeans(4, n_init=1, random_state=0, device=device).fit(sparse.csr_array(parts))
    assert (found.labels_ == expected.labels_).all()
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-14)


@pytest.mark.parametrize(("model", "metric"), VARIANTS)
@pytest.mark.parametrize("init", ["k-means++", "k-means||", "random"])
def test_too_few_distinct_rows(model, metric, init, device):
    X = sparse.csr_array(documents()[[0] * 3 + [1] * 7] / 7)
    with pytest.warns(ClusteringWarning, match="only 2 distinct rows for 4 clusters"):
        fitted = model(4, metric=metric, init=init, tol=0, random_state=0, device=device).fit(X)
    assert (fitted.n_iter_, fitted.converged_) == (1, True)
    assert fitted.inertia_ <= (1e-28 if metric == "cosine" else 0)
    assert fitted.cluster_sizes_[fitted.labels_].tolist() == [3] * 3 + [7] * 7


def test_an_empty_document_under_cosine(device):
    X = sparse.csr_array([[2, 0], [0, 0], [0, 3], [0, 1]])
    model = KMeans(2, metric="cosine", init=[[0, 5], [1, 0]], device=device).fit(X)
    assert model.cluster_centers_.tolist() == [[0, 1], [1, 0]]
    assert model.labels_.tolist() == model.predict(X).tolist() == [1, 0, 0, 0]
    assert (model.inertia_, model.transform(X)[1].tolist()) == (1, [1, 1])


@pytest.mark.parametrize("model", [KMeans, KMedians])
def test_a_matrix_with_no_cells(model, device):
    X = sparse.csr_array((5, 40_000))
    with pytest.warns(ClusteringWarning, match="only 1 distinct"):
        assert not model(2, n_init=1, device=device).fit(X).cluster_centers_.any()
    with pytest.raises(InputError, match="all zeros"):
        KMeans(2, metric="cosine", device=device).fit(X)


def test_a_bad_cell_is_named(device):
    with pytest.raises(InputError, match="NaN at row 2, column 1"):
        KMeans(2, device=device).fit(sparse.csr_array([[1, 0], [0, 0], [0, np.nan]]))


@pytest.mark.parametrize(("model", "metric"), [VARIANTS[1], VARIANTS[3]])
def test_threads_change_no_bit_and_the_rows_stay_sparse(model, metric, monkeypatch):
    X = sparse.random_array((8000, 100_000), density=3e-4, rng=0, format="csr")
    fits = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        if fits:  # The first fit may compile.
            tracemalloc.start()
        fits.append(model(3, metric=metric, max_iter=4, random_state=0).fit(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert (fits[0].cluster_centers_ == fits[1].cluster_centers_).all()
    assert fits[0].inertia_ == fits[1].inertia_


@pytest.mark.parametrize(("model", "metric"), VARIANTS)
def test_cuda_makes_the_same_fit(model, metric):
    X, params = sparse.csr_array(documents()), {"metric": metric, "n_init": 1, "random_state": 0}
    expected = model(4, device="cpu", **params).fit(X)
    with fake_gpu.installed():
        found = model(4, device="cuda", **params).fit(X)
        assert (found.predict(X) == expected.labels_).all()
    assert (found.device_, found.n_iter_) == ("cuda:0", expected.n_iter_)
    assert (found.cluster_centers_ == expected.cluster_centers_).all()

import numpy as np
import pytest

from gpukmeans import KMeans, KMedians
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from tests import reference
from tests.agreement import same_fit
from tests.samples import blobs


@pytest.mark.parametrize("model", [KMeans, KMedians])
@pytest.mark.parametrize("seed", range(3))
def test_it_finds_every_cluster_of_a_grid_where_restarts_do_not(model, seed):
    truth = 6.0 * np.argwhere(np.ones((7, 7)))
    X = truth.repeat(30, axis=0) + np.random.default_rng(seed).normal(size=(49 * 30, 2))
    best = model(49, init=truth).fit(X).inertia_
    assert model(49, init="random", n_init=10, random_state=seed).fit(X).inertia_ > 1.02 * best
    refined = model(49, init="random", n_init=1, refine=True, random_state=seed).fit(X)
    assert refined.inertia_ < 1.001 * best
    assert (refined.predict(X) == refined.labels_).all()


@pytest.mark.parametrize(("n", "k"), [(1, 1), (5, 1), (5, 4), (5, 5), (100, 7)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("how", [True, "auto"])
def test_it_never_does_worse(n, k, metric, how):
    X, weights = blobs(n, 3, 12), 1 + np.arange(n) % 3
    plain, refined = (
        KMeans(k, metric=metric, n_init=1, refine=refine, random_state=0).fit(X, None, weights)
        for refine in (False, how)
    )
    assert refined.inertia_ <= plain.inertia_
    assert refined.cluster_sizes_.all()


def test_a_centres_utility_is_the_cost_of_losing_it():
    X = blobs(200, 3, 4)
    table = reference.distances(X, X[:5])
    expected = [np.delete(table, j, 1).min(1).sum() - table.min(1).sum() for j in range(5)]
    found = CpuPoints(X, None, SQUARED_EUCLIDEAN).partition(X[:5].copy()).utilities()
    np.testing.assert_allclose(found, expected)


def grid_of_blobs(rows_each, seed):
    truth = 6.0 * np.argwhere(np.ones((7, 7)))
    noise = np.random.default_rng(seed).normal(size=(49 * rows_each, 2))
    return truth, truth.repeat(rows_each, axis=0) + noise


@pytest.mark.parametrize("model", [KMeans, KMedians])
@pytest.mark.parametrize("rows_each", [60, 1200])  # The larger is searched on a coreset.
@pytest.mark.parametrize("seed", range(3))
def test_the_default_finds_every_cluster_where_plain_lloyd_does_not(model, rows_each, seed):
    truth, X = grid_of_blobs(rows_each, seed)
    best = model(49, init=truth).fit(X).inertia_
    assert model(49, n_init=1, refine=False, random_state=seed).fit(X).inertia_ > 1.01 * best
    fitted = model(49, random_state=seed).fit(X)
    assert fitted.inertia_ < 1.001 * best
    assert fitted.converged_
    assert (fitted.predict(X) == fitted.labels_).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_coreset_keeps_a_few_distant_rows(seed):
    X = blobs(60_000, 2, 4)
    X[:2] += 5000
    sizes = KMeans(5, random_state=seed).fit(X).cluster_sizes_
    assert sizes.min() == 2


@pytest.mark.parametrize("init", ["random", lambda X, k, random_state: X[:k], "given"])
def test_starts_of_the_callers_choosing_stay_plain(init):
    _, X = grid_of_blobs(30, 0)
    init = X[:49] if init == "given" else init
    same_fit(
        *(KMeans(49, init=init, refine=each, random_state=0).fit(X) for each in ("auto", False))
    )


def test_a_large_wide_job_stays_plain():
    X = np.random.default_rng(0).integers(256, size=(9000, 500), dtype=np.uint8)
    same_fit(
        *(KMeans(4, max_iter=3, refine=each, random_state=0).fit(X) for each in ("auto", False))
    )


def test_rows_of_no_weight_do_not_deepen_the_search():
    for seed in range(60):
        X = np.random.default_rng(seed).normal(size=(60, 3))
        model = KMeans(12, n_init=1, random_state=seed)
        with_zeros = model.fit(X, sample_weight=np.arange(60) < 14).inertia_
        assert with_zeros == pytest.approx(model.fit(X[:14]).inertia_)

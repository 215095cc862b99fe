import numpy as np
import pytest

from gpukmeans import KMeans, KMedians
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from tests import reference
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
def test_it_never_does_worse(n, k, metric):
    X, weights = blobs(n, 3, 12), 1 + np.arange(n) % 3
    plain, refined = (
        KMeans(k, metric=metric, n_init=1, refine=refine, random_state=0).fit(X, None, weights)
        for refine in (False, True)
    )
    assert refined.inertia_ <= plain.inertia_
    assert refined.cluster_sizes_.all()


def test_a_centres_utility_is_the_cost_of_losing_it():
    X = blobs(200, 3, 4)
    table = reference.distances(X, X[:5])
    expected = [np.delete(table, j, 1).min(1).sum() - table.min(1).sum() for j in range(5)]
    found = CpuPoints(X, None, SQUARED_EUCLIDEAN).partition(X[:5].copy()).utilities()
    np.testing.assert_allclose(found, expected)

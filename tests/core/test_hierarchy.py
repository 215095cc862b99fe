import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import ClusteringWarning, KMeans, KMedians, MiniBatchKMeans, progress
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core import coreset, hierarchy
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.step import Rule, Tolerance, means
from gpukmeans.estimators import starts
from tests import reference
from tests.agreement import same_fit, uneven_weights
from tests.samples import KINDS, awkward, blobs

VARIANTS = [
    (KMeans, "euclidean"),
    (KMeans, "manhattan"),
    (KMeans, "cosine"),
    (KMedians, "manhattan"),
    (KMedians, "euclidean"),
]


def quick(k, model=KMeans, **params):
    return model(
        k, **{"init": "hierarchical", "max_iter": 0, "n_init": 1, "random_state": 0, **params}
    )


@pytest.mark.parametrize(("model", "metric"), VARIANTS)
@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("weights", [None, uneven_weights(900)])
def test_every_centre_is_used_and_rows_go_to_the_nearest(model, metric, store, weights):
    X = blobs(900, 5, 12)
    fitted = quick(50, model, metric=metric).fit(store(X), sample_weight=weights)
    assert fitted.n_iter_ == 0
    assert len(np.unique(fitted.cluster_centers_, axis=0)) == 50
    table = reference.distances(X, fitted.cluster_centers_, metric)
    assert (fitted.labels_ == table.argmin(axis=1)).all()
    flat = quick(50, model, metric=metric, init="k-means++", max_iter=5, refine=False)
    assert fitted.inertia_ < 1.25 * flat.fit(X, sample_weight=weights).inertia_


@pytest.mark.parametrize("kind", KINDS)
def test_the_array_backend_finds_the_same_centres(kind):
    X, rule = awkward(kind, 700, 9), Rule(means, Tolerance.of(0), 1)
    found, expected = (
        hierarchy.hierarchical_centers(
            backend(X, uneven_weights(700), SQUARED_EUCLIDEAN), 30, rule, np.random.default_rng(1)
        )
        for backend in (CpuPoints, ArrayPoints)
    )
    assert (found == expected).all()


def test_the_thread_count_changes_nothing(monkeypatch):
    X, fits = blobs(30_000, 40, 50).astype(np.float32), []
    for threads in "1", "5":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(quick(100).fit(X))
    same_fit(*fits)


def test_rows_of_no_weight_change_nothing():
    X, weights = blobs(6000, 3, 9), np.arange(6000) % 3
    with_zeros = quick(9).fit(X, sample_weight=weights)
    without = quick(9).fit(X[weights > 0], sample_weight=weights[weights > 0])
    assert (with_zeros.cluster_centers_ == without.cluster_centers_).all()


def test_noise_in_many_dimensions_is_split_evenly():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 300)) * rng.uniform(0.7, 1.3, (4000, 1))
    sizes = quick(64).fit(X).cluster_sizes_
    assert sizes.min() > 5
    assert sizes.max() < 400


def test_a_heavy_tail_gets_its_share_of_the_centres():
    X = np.random.default_rng(0).normal(size=(40_000, 2)) ** 3
    best = KMeans(100, init="k-means++", refine=False, random_state=0).fit(X).inertia_
    assert quick(100).fit(X).inertia_ < 1.3 * best


@pytest.mark.parametrize("copies", [1, 40])
def test_an_outlier_takes_one_centre_and_no_more(copies):
    X = blobs(40_000, 8, 30)
    clean = quick(100).fit(X)
    X[:copies] = 1e6
    assert quick(101).fit(X).inertia_ < 1.1 * clean.inertia_


@pytest.mark.parametrize("k", [1, 2, 29, 30])
def test_copies_leave_no_cluster_empty(k):
    rng = np.random.default_rng(k)
    X = (rng.normal(size=(30, 2)) ** 5).repeat(rng.integers(1, 40, 30), axis=0)
    assert quick(k).fit(X).cluster_sizes_.all()


def test_too_few_distinct_rows_are_reported():
    with pytest.warns(ClusteringWarning, match="only 3 distinct"):
        quick(20, max_iter=5).fit(np.eye(3).repeat(10, axis=0))


def test_large_groups_and_many_rows_take_their_own_paths(monkeypatch):
    X = blobs(5000, 4, 30)
    usual = quick(80).fit(X)
    monkeypatch.setattr(hierarchy, "_MOST_IN_A_GROUP", 6)
    monkeypatch.setattr(coreset, "_MOST_ROWS", 4000)
    monkeypatch.setattr(coreset, "_BLOCK_CELLS", 4000)
    other = quick(80).fit(X)
    assert other.cluster_sizes_.all()
    assert usual.inertia_ != other.inertia_ < 1.2 * usual.inertia_


def test_seeding_reports_its_progress():
    events = []
    with progress.follow(events.append):
        quick(1200).fit(blobs(3000, 2, 5))
    done = [event.done for event in events if event.stage == "seeding"]
    assert done[0] == 0 < done[1] < done[2] == 1200
    assert not any(event.stage == "iterating" for event in events)


@pytest.mark.parametrize(("k", "expected"), [(255, "k-means++"), (256, "hierarchical")])
def test_auto_goes_by_the_shape(k, expected, monkeypatch):
    X = blobs(1000, 2, 5)
    monkeypatch.setattr(starts, "_TERMS_FOR_HIERARCHY", 10**6)
    same_fit(quick(k, init="auto").fit(X), quick(k, init=expected).fit(X))
    same_fit(quick(k, init="auto").fit(X[:900]), quick(k, init="k-means++").fit(X[:900]))


@pytest.mark.parametrize("model", [KMeans, KMedians])
@pytest.mark.parametrize("refine", ["auto", True])
def test_no_iterations_adopt_the_given_centres(model, refine):
    X = blobs(200, 3, 4)
    centers = np.vstack([X[:4] + 0.1, np.full(3, 1e3)])  # The last is near no row, and stays.
    fitted = model(5, init=centers, max_iter=0, refine=refine).fit(X)
    assert (fitted.cluster_centers_ == centers).all()
    assert not np.shares_memory(fitted.cluster_centers_, centers)
    assert (fitted.labels_ == reference.distances(X, centers, fitted.metric).argmin(axis=1)).all()
    assert (fitted.n_iter_, fitted.converged_, fitted.cluster_sizes_[4]) == (0, False, 0)


@pytest.mark.parametrize("model", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("n_columns", [2, 64])
def test_auto_finds_clusters_that_lie_well_apart(model, n_columns, monkeypatch):
    monkeypatch.setattr(starts, "_TERMS_FOR_HIERARCHY", 0)
    rng = np.random.default_rng(0)
    truth = rng.random((300, n_columns))
    noise = 0.001 * rng.normal(size=(30_000, n_columns))
    fitted = model(300, refine=False, random_state=0).fit(truth.repeat(100, axis=0) + noise)
    assert fitted.inertia_ < 1.05 * (noise**2).sum()

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_moons
from sklearn.utils.estimator_checks import check_estimator

from gpukmeans import (
    ClusteringWarning,
    InputError,
    KMeans,
    SpectralClustering,
    datasets,
    features,
    metrics,
    progress,
)
from gpukmeans.backends.cuda.faults import SWITCH
from tests import fake_gpu
from tests.samples import KINDS, awkward, column


def cluster(X, k, seed=0, **parameters):
    return SpectralClustering(k, random_state=seed, **parameters).fit_predict(X)


def circle(rng, radii):
    angles = rng.uniform(0, 2 * np.pi, len(radii))
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def disc_in_ring(rng):
    return circle(rng, np.r_[rng.uniform(0, 1, 300), rng.uniform(2, 3, 300)]), np.arange(600) // 300


def linked_rings(rng):
    flat = np.c_[circle(rng, np.ones(1000)), np.zeros(1000)]
    flat[500:] = flat[500:, [0, 2, 1]] + [1, 0, 0]
    return flat + rng.normal(0, 0.06, flat.shape), np.arange(1000) // 500


def spirals(rng):
    arms, turns = np.arange(450) // 150, np.tile(np.linspace(1.5, 8, 150), 3)
    angles = turns + arms * 2 * np.pi / 3
    X = turns[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return X + rng.normal(0, 0.03, X.shape), arms


def moons(rng):
    return make_moons(1000, noise=0.07, random_state=rng.integers(100))


def groups(n, d, k, spread):
    rng, y = np.random.default_rng(0), np.arange(n) % k
    return rng.normal(0, spread, (k, d))[y] + rng.normal(size=(n, d)), y


def test_follows_scikit_learns_conventions():
    check_estimator(SpectralClustering(), on_skip=None)


@pytest.mark.parametrize("shape", [disc_in_ring, linked_rings, spirals, moons])
def test_defaults_solve_shapes_that_are_not_convex(shape):
    for seed in range(10):
        X, y = shape(np.random.default_rng(seed))
        assert metrics.accuracy(y, cluster(X, y.max() + 1, seed)) >= 0.995


@pytest.mark.parametrize(("n", "least"), [(100, 0.75), (1000, 0.95), (5000, 0.98)])
def test_digits_are_told_apart(n, least):
    X, y = datasets.load_mnist(n)
    labels = cluster(features.gradient(X.reshape(-1, 28, 28)), 10)
    assert metrics.accuracy(y, labels) >= least
    assert metrics.purity(y, labels) > metrics.purity(y, KMeans(10, random_state=0).fit_predict(X))


def test_digits_of_another_size_and_source_gain_too():
    digits = load_digits()
    plain = KMeans(10, random_state=0).fit_predict(digits.data)
    better = cluster(features.gradient(digits.images), 10)
    assert metrics.accuracy(digits.target, better) > metrics.accuracy(digits.target, plain)


def test_one_seed_gives_one_result_at_any_thread_count(monkeypatch):
    X, fits = groups(5000, 70, 5, 0.3)[0], []
    X.flags.writeable = False
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(SpectralClustering(5, random_state=3).fit(X))
    np.testing.assert_array_equal(fits[0].labels_, fits[1].labels_)
    np.testing.assert_array_equal(fits[0].cluster_sizes_, np.bincount(fits[0].labels_))
    assert fits[0].inertia_ == fits[1].inertia_ > 0
    assert fits[0].converged_


def test_evenly_spaced_rows_are_cut_into_even_runs():
    labels = cluster(column(np.arange(20_000)), 4)
    assert np.count_nonzero(np.diff(labels)) == 3
    assert np.bincount(labels).min() > 4000


def test_spare_components_are_grouped_by_where_they_lie():
    X, piece = groups(1200, 2, 24, 0)
    X += np.c_[100 * piece, 1e5 * (piece % 3)]
    assert metrics.accuracy(piece % 3, cluster(X, 3)) == 1


def test_a_stray_clump_does_not_take_a_cluster():
    rng = np.random.default_rng(0)
    X, y = disc_in_ring(rng)
    labels = cluster(np.r_[X, rng.normal(5, 0.01, (12, 2))], 2)
    assert metrics.accuracy(np.r_[y, [1] * 12], labels) == 1


@pytest.mark.parametrize(
    ("sizes", "d", "width"),
    [
        ([400, 7], 2, 1),
        ([400, 2], 1, 1),
        ([400, 6], 3, 0),
        ([400, 6], 3, 20),
        ([400, 9, 4, 3], 2, 1),
        ([400, 7, 6, 5, 4], 2, 1),
        ([5000, 10, 14], 12, 1),
        ([700, 5], 70, 1),
    ],
)
def test_small_distant_groups_get_clusters(sizes, d, width):
    rng, y = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    X = rng.normal(size=(len(y), d)) * np.where(y > 0, width, 1)[:, None] + 900 * y[:, None] ** 2
    assert metrics.accuracy(y, cluster(X, len(sizes))) == 1


@pytest.mark.parametrize("size", [6, 15])
def test_a_small_group_keeps_its_cluster_while_a_large_piece_is_cut(size):
    y = np.repeat([0, 1, 2], [2000, 2000, size])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + np.c_[[0, 5, 700], [0, 0, 0]][y]
    labels = cluster(X, 3)
    assert np.count_nonzero(labels == labels[-1]) == size
    assert metrics.accuracy(y, labels) > 0.98


def test_a_nearby_clump_leaves_touching_clusters_their_centres():
    rng, y = np.random.default_rng(0), np.arange(1200) % 3
    X = np.r_[rng.normal(size=(1200, 2)) + np.c_[5 * y, 0 * y], rng.normal(12, 0.1, (12, 2))]
    assert metrics.accuracy(y, cluster(X, 3)[:1200]) > 0.97


def test_an_outlier_does_not_tie_a_distant_group_to_the_rest():
    y = np.repeat([0, 1], [400, 7])
    X = np.random.default_rng(0).normal(size=(407, 2)) + 900 * y[:, None]
    assert metrics.accuracy(y, cluster(np.r_[X, [[600, 500]]], 2)[:-1]) == 1


@pytest.mark.parametrize("n_outliers", [1, 4, 20])
def test_scattered_outliers_take_no_cluster(n_outliers):
    for seed in range(5):
        rng, y = np.random.default_rng(seed), np.arange(800) % 2
        X = np.r_[rng.normal(size=(800, 2)) + 3.5 * y[:, None], rng.normal(0, 500, (n_outliers, 2))]
        assert metrics.accuracy(y, cluster(X, 2)[:800]) > 0.97


def test_copies_of_a_row_share_its_cluster():
    rng = np.random.default_rng(0)
    X, y = disc_in_ring(rng)
    chosen = np.arange(600).repeat(rng.integers(1, 40, 600))
    assert metrics.accuracy(y[chosen], cluster(X[chosen], 2)) == 1


def test_too_few_distinct_rows_are_warned_of():
    with pytest.warns(ClusteringWarning, match="only 2 distinct rows for 3"):
        labels = cluster(column([5, 9] * 20), 3)
    assert metrics.accuracy([0, 1] * 20, labels) == 1


@pytest.mark.parametrize("d", [1, 20, 100])
def test_every_cluster_gets_a_row_however_few_there_are(d):
    for n in range(1, 9):
        for k in range(1, n + 1):
            assert len(set(cluster(awkward("float64", n, d), k))) == k


def test_tiny_groups_are_found():
    assert metrics.accuracy([0, 0, 0, 1, 1, 1], cluster(column([0, 1, 3, 50, 51, 53]), 2)) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [3, 12, 70])
def test_awkward_values_fill_every_cluster(kind, d):
    assert len(set(cluster(awkward(kind, 750, d), 4))) == 4


@pytest.mark.parametrize("d", [6, 90])
def test_sparse_rows_and_frames_cluster_as_arrays_do(d):
    X = np.maximum(groups(400, d, 3, 1)[0], 0)
    frame = pd.DataFrame(X).add_prefix("x")
    model = SpectralClustering(3, random_state=0).fit(frame)
    assert list(model.feature_names_in_) == list(frame)
    np.testing.assert_array_equal(model.labels_, cluster(X, 3))
    assert metrics.accuracy(model.labels_, cluster(sparse.csc_matrix(X), 3)) == 1


def test_very_wide_sparse_rows_find_their_topics():
    rng, topics = np.random.default_rng(0), np.arange(300) % 3
    words = rng.integers(100, size=(300, 30)) + 5000 * topics[:, None]
    X = sparse.coo_array((np.ones(9000), (np.arange(9000) // 30, words.ravel())), (300, 20_000))
    assert metrics.accuracy(topics, cluster(X, 3)) == 1


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (np.eye(3), {"n_clusters": 4}, "more than the 3 rows"),
        (np.eye(9), {"n_neighbors": 0}, "n_neighbors must be a whole number"),
        (np.eye(9), {"device": "tpu"}, "device"),
        (np.eye(9), {"random_state": -1}, "random_state"),
        (column([0, np.nan]), {"n_clusters": 2}, "NaN at row 1"),
        (np.zeros((10**5, 1)), {"n_clusters": 10**4}, "n_clusters to be at most 2,684"),
        (np.zeros((10**5, 1)), {"n_neighbors": 10**4}, "n_neighbors to be at most"),
    ],
)
def test_bad_input_is_explained(X, parameters, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(**parameters).fit(X)


def test_stages_are_reported_in_order():
    events = []
    with progress.follow(events.append):
        cluster(groups(5000, 70, 5, 0.3)[0], 5)
    stages = [event.stage for event in events if not event.stage.startswith("compil")]
    assert list(dict.fromkeys(stages))[1:5] == ["projecting", "neighbors", "embedding", "start"]


@pytest.mark.parametrize(
    ("backend", "store", "X"),
    [
        ("tuned", np.asarray, disc_in_ring(np.random.default_rng(0))[0]),
        ("plain", np.asarray, groups(800, 70, 2, 0.4)[0]),
        ("plain", sparse.csr_array, groups(100, 70, 2, 0.4)[0]),
    ],
    ids=["components", "two rounds", "sparse"],
)
def test_cuda_agrees_with_the_cpu(monkeypatch, backend, store, X):
    expected = SpectralClustering(2, random_state=0, device="cpu").fit(X)
    monkeypatch.setenv(SWITCH, backend)
    fake_gpu.require_emulator()
    with fake_gpu.installed(devices=2):
        model = SpectralClustering(2, random_state=0, device="cuda:1").fit(store(X))
    assert model.device_ == "cuda:1"
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    assert model.inertia_ == pytest.approx(expected.inertia_)


def test_cuda_rows_get_cuda_labels(monkeypatch):
    X, y = groups(100, 3, 2, 10)
    monkeypatch.setenv(SWITCH, "plain")
    with fake_gpu.installed() as machine:
        labels = cluster(machine.cupy.asarray(X), 2).get()
    assert metrics.accuracy(y, labels) == 1

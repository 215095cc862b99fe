import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics as peer

from gpukmeans import InputError, metrics
from gpukmeans.core import silhouette
from tests import fake_gpu
from tests.samples import KINDS, awkward, blobs

METRICS = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(silhouette, "_HOST_TILE", 16)
    monkeypatch.setattr(silhouette, "_DEVICE_TILE", 32)
    monkeypatch.setattr(silhouette, "_SUM_CELLS", 300)


def labels_for(n, k=5, seed=0):
    """The last row has a cluster to itself."""
    return np.append(np.random.default_rng(seed).integers(k, size=n - 1), -1)


def brute_force(X, labels, metric="euclidean"):
    table = cdist(X.astype(float), X.astype(float), METRICS[metric])
    np.fill_diagonal(table, 0)
    return peer.silhouette_samples(table, labels, metric="precomputed")


@pytest.mark.parametrize("kind", KINDS)
def test_silhouette_of_awkward_rows(kind):
    X, labels = awkward(kind, 100, 3), labels_for(100)
    scores = metrics.silhouette_samples(X, labels)
    np.testing.assert_allclose(scores, brute_force(X, labels), atol=1e-9)


def test_silhouette_of_wide_bytes_is_exact():
    X, labels = 255 * (awkward("bytes", 40, 2500) == 0).astype(np.uint8), labels_for(40)
    X[1] = X[0]
    scores = metrics.silhouette_samples(X, labels)
    np.testing.assert_allclose(scores, brute_force(X, labels), rtol=0, atol=1e-14)


def test_silhouette_of_near_clusters_far_from_another():
    labels = np.arange(90) % 3
    X = blobs(90, 2, 1) + np.array([0, 3, 1e9])[labels, None]
    scores = metrics.silhouette_samples(X, labels)
    np.testing.assert_allclose(scores, brute_force(X, labels), atol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", METRICS)
def test_silhouette_equals_scikit_learns(metric, store):
    X, labels = np.maximum(blobs(100, 6, 4), 0), labels_for(100)
    X[:3] = 0
    scores = metrics.silhouette_samples(store(X), labels, metric=metric)
    np.testing.assert_allclose(scores, peer.silhouette_samples(X, labels, metric=metric), atol=1e-7)


def test_copies_of_a_row():
    X = np.repeat([[0.1, 0.7], [0.3, 0.9]], 20, axis=0)
    assert metrics.silhouette(X, [0] * 20 + [1] * 20) == 1
    assert metrics.calinski_harabasz(X, [0] * 20 + [1] * 20) == np.inf
    assert metrics.silhouette(X[:20], [0, 1] * 10) == 0
    assert metrics.calinski_harabasz(X[:20], [0, 1] * 10) == 0


@pytest.mark.parametrize("sample_size", [None, 50, 1000])
def test_several_labellings_share_a_sample(sample_size):
    X, labellings = blobs(120, 4, 3), [labels_for(120, k, seed=k) for k in (2, 3, 7)]
    options = {"sample_size": sample_size, "random_state": 1}
    scores = metrics.silhouettes(X, labellings, **options)
    assert scores == pytest.approx([metrics.silhouette(X, each, **options) for each in labellings])
    exact = [brute_force(X, each).mean() for each in labellings]
    assert (scores == pytest.approx(exact)) == (sample_size != 50)


def test_a_sample_keeps_a_tiny_cluster():
    labels = np.repeat([0, 1], [900, 3])
    X = np.random.default_rng(0).normal(size=(903, 2)) + 150 * labels[:, None]
    scores = [metrics.silhouette(X, labels, sample_size=30, random_state=s) for s in range(20)]
    np.testing.assert_allclose(scores, brute_force(X, labels).mean(), atol=0.003)


def test_the_rows_added_for_small_clusters_do_not_bias_the_mean():
    """Two large clusters overlap, and eight tiny ones, which each score nearly 1, lie far off."""
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(10), [400] * 2 + [3] * 8)
    X = rng.normal(size=(824, 2)) + np.r_[0, 2, 100 * np.arange(1, 9)][labels, None]
    labellings = [labels, np.minimum(labels, 1)]
    scores = [metrics.silhouettes(X, labellings, sample_size=40, random_state=s) for s in range(40)]
    assert np.mean(scores, axis=0)[0] == pytest.approx(brute_force(X, labels).mean(), abs=0.03)
    alone = metrics.silhouette(X, labellings[1], sample_size=40, random_state=0)
    assert scores[0][1] == pytest.approx(alone)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["bytes", "float32", "far float64"])
def test_calinski_harabasz(kind, store):
    X, labels = awkward(kind, 200, 5), labels_for(200)
    expected = peer.calinski_harabasz_score(X.astype(float) - X[0], labels)
    assert metrics.calinski_harabasz(store(X), labels) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("score", [metrics.silhouette, metrics.calinski_harabasz])
@pytest.mark.parametrize(
    ("last", "labels", "message"),
    [
        (3, "aaaa", "has 1 for 4 rows"),
        (3, "abcd", "has 4 for 4 rows"),
        (3, "ab", "2 entries, but X has 4 rows"),
        (np.nan, "aabb", "NaN at row 3"),
    ],
)
def test_bad_input(score, last, labels, message):
    with pytest.raises(InputError, match=message):
        score([[0], [1], [2], [last]], list(labels))


@pytest.mark.parametrize("metric", METRICS)
def test_cuda_agrees_with_brute_force(metric):
    X, labels = awkward("float32", 70, 3), labels_for(70)
    with fake_gpu.installed() as machine:
        on_gpu = machine.cupy.asarray(X)
        scores = metrics.silhouette_samples(on_gpu, labels, metric=metric).get()
        ratio = metrics.calinski_harabasz(on_gpu, labels)
    np.testing.assert_allclose(scores, brute_force(X, labels, metric), atol=1e-9)
    assert ratio == pytest.approx(peer.calinski_harabasz_score(X.astype(float), labels))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sample_size", [None, 40])
def test_precomputed_distances_give_the_same_scores(store, sample_size):
    X, labels = blobs(90, 3, 4), np.arange(90) % 4
    labels[0] = 9
    table, sample = store(cdist(X, X, "cityblock")), {"sample_size": sample_size, "random_state": 0}
    assert metrics.silhouette_score(table, labels, metric="precomputed", **sample) == pytest.approx(
        metrics.silhouette(X, labels, metric="l1", **sample)
    )


def test_precomputed_distances_on_a_gpu():
    fake_gpu.require_emulator()
    X, labels = blobs(30, 3, 4), np.arange(30) % 4
    with fake_gpu.installed() as machine:
        table = machine.cupy.asarray(cdist(X, X))
        found = metrics.silhouette_samples(table, labels, metric="precomputed").get()
    np.testing.assert_allclose(found, peer.silhouette_samples(X, labels))


@pytest.mark.parametrize(
    ("table", "message"),
    [(np.ones((4, 3)), "square"), (np.ones((4, 4)), "diagonal"), (np.eye(4) - 1, "Negative")],
)
def test_what_is_no_table_of_distances_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        metrics.silhouette(table, [0, 0, 1, 1], metric="precomputed")

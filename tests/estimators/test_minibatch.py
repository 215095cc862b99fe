import numpy as np
import pytest
import sklearn.cluster
from scipy import sparse

from gpukmeans import ClusteringWarning, KMeans, MiniBatchKMeans, datasets, load_model
from gpukmeans.backends.cuda.faults import SWITCH
from tests import fake_gpu, reference
from tests.samples import blobs, column


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_labels_are_exact_and_the_cost_is_near_the_full_fits(metric):
    X = blobs(20_000, 5, 12, spread=2)
    model = MiniBatchKMeans(8, metric=metric, batch_size=256, random_state=0).fit(X)
    assert (model.labels_ == reference.labels(X, model.cluster_centers_, metric)).all()
    assert model.inertia_ == -model.score(X)
    assert model.converged_
    polished = KMeans(8, metric=metric, init=model.cluster_centers_).fit(X)
    assert model.inertia_ < 1.01 * polished.inertia_


def test_the_cost_is_no_higher_than_scikit_learns():
    X = datasets.load_mnist(10_000)[0].astype(np.float32)
    ours, theirs = (
        np.median([model(10, random_state=seed).fit(X).inertia_ for seed in range(5)])
        for model in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert ours <= theirs


def test_sparse_rows_and_any_thread_count_give_the_same_labels(monkeypatch):
    X = np.maximum(blobs(6000, 40, 5), 0)
    labels = MiniBatchKMeans(5, random_state=1).fit_predict(X)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    for rows in (X, sparse.csr_array(X)):
        assert (MiniBatchKMeans(5, random_state=1).fit_predict(rows) == labels).all()


def test_rows_of_no_weight_are_never_drawn():
    X, weights = blobs(9000, 2, 3), np.arange(9000) % 2
    X[weights == 0] += 1e3
    model = MiniBatchKMeans(3, random_state=0).fit(X, sample_weight=weights)
    assert abs(model.cluster_centers_).max() < 50


def test_limits_on_the_steps():
    X = blobs(4000, 2, 3)
    endless = MiniBatchKMeans(3, batch_size=100, max_iter=2, max_no_improvement=None).fit(X)
    assert (endless.n_steps_, endless.n_iter_, endless.converged_) == (80, 2, False)
    assert MiniBatchKMeans(3, batch_size=100, tol=10).fit(X).n_steps_ == 1
    whole = MiniBatchKMeans(9, init=X[:9], init_size=len(X))
    assert whole.fit(X).n_steps_ > 1
    assert whole.set_params(tol=1000).fit(X).n_steps_ == 1


def test_a_row_that_no_batch_drew_still_fills_an_empty_cluster():
    X = column([0] * 100_000 + [1] * 100_000 + [9])
    model = MiniBatchKMeans(3, batch_size=16, random_state=0).fit(X)
    assert sorted(model.cluster_centers_[:, 0]) == [0, 1, 9]
    with pytest.warns(ClusteringWarning, match="only 3 distinct"):
        MiniBatchKMeans(4, batch_size=16, random_state=0).fit(X)


def test_partial_fit_is_scikit_learns_and_resumes_from_a_file(tmp_path):
    X, weights = blobs(900, 3, 4), np.random.default_rng(0).random(900)
    ours = MiniBatchKMeans(4, init=X[:4])
    theirs = sklearn.cluster.MiniBatchKMeans(4, init=X[:4], n_init=1, reassignment_ratio=0)
    for batch in np.split(np.arange(900), [200, 201, 500]):
        theirs.partial_fit(X[batch], sample_weight=weights[batch])
        ours.partial_fit(X[batch], sample_weight=weights[batch]).save(tmp_path / "model.npz")
        ours = load_model(tmp_path / "model.npz")
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert (ours.labels_ == theirs.labels_).all()
    assert ours.n_steps_ == 4


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("d", "k"), [(3, 4), (3, 60), (40, 60)])
def test_one_batch_leaves_converged_centres_within_one_percent(metric, d, k):
    X, rng = blobs(6000, d, k), np.random.default_rng(0)
    full = KMeans(k, metric=metric, n_init=1, random_state=0).fit(X)
    for seed in range(3):
        batch, weights = X[rng.choice(6000, 256)], rng.uniform(0, 1000, 256)
        settings = {"init": full.cluster_centers_, "metric": metric, "random_state": seed}
        for model in (
            MiniBatchKMeans(k, **settings).partial_fit(batch),
            MiniBatchKMeans(k, **settings).partial_fit(batch, sample_weight=weights),
            MiniBatchKMeans(k, **settings, batch_size=256, tol=1e9).fit(X),
            MiniBatchKMeans(k, **settings, batch_size=256).fit(X),
        ):
            assert -model.score(X) < 1.01 * full.inertia_


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_a_poor_start_has_no_weight_of_its_own(metric):
    X = blobs(300, 40, 20)
    model = MiniBatchKMeans(20, init=X[:20], metric=metric).partial_fit(X[20:])
    assert model.center_weights_.sum() == 280


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(("n", "k"), [(6000, 150), (12_000, 30)], ids=["passes", "batches"])
def test_a_hierarchical_start_ends_near_the_full_fit(metric, n, k):
    X, weights = np.random.default_rng(0).normal(size=(n, 24)), np.arange(n) % 3 + 1
    settings = {"init": "hierarchical", "metric": metric, "random_state": 0}
    model = MiniBatchKMeans(k, **settings).fit(X, sample_weight=weights)
    full = KMeans(k, refine=False, **settings).fit(X, sample_weight=weights)
    assert (model.labels_ == reference.labels(X, model.cluster_centers_, metric)).all()
    assert model.converged_
    assert model.n_iter_ < full.n_iter_
    assert model.inertia_ < 1.04 * full.inertia_
    assert -model.partial_fit(X[:256]).score(X, sample_weight=weights) < 1.05 * full.inertia_


def test_a_hierarchical_start_keeps_to_the_limits_on_the_steps():
    X, settings = blobs(4000, 2, 3), {"init": "hierarchical", "batch_size": 100}
    endless = MiniBatchKMeans(90, max_iter=2, max_no_improvement=None, **settings).fit(X)
    assert (endless.n_steps_, endless.converged_) == (80, False)
    assert MiniBatchKMeans(90, max_iter=1, **settings).fit(X).n_iter_ == 1


@pytest.mark.parametrize("k", [3, 12], ids=["batches", "passes"])
def test_cuda_gives_the_cpus_bits(monkeypatch, k):
    X = blobs(900, 3, 4)
    model = MiniBatchKMeans(k, init="hierarchical", batch_size=64, max_iter=1)
    expected = model.set_params(random_state=0, device="cpu").fit(X).cluster_centers_
    monkeypatch.setenv(SWITCH, "plain")
    with fake_gpu.installed():
        assert (model.set_params(device="cuda").fit(X).cluster_centers_ == expected).all()


def test_a_centre_that_never_had_a_row_takes_the_farthest():
    model = MiniBatchKMeans(2, init=column([0, 1e9])).partial_fit(column([0, 1, 7]))
    assert model.cluster_centers_[:, 0].tolist() == [0.5, 7]


def test_a_starved_centre_moves_only_on_request():
    for ratio, expected in (0, 100), (0.2, 3):
        model = MiniBatchKMeans(2, init=column([0, 100]), reassignment_ratio=ratio)
        model.partial_fit(column([0] * 9 + [100])).partial_fit(column([0, 3]))
        assert model.cluster_centers_[1, 0] == expected


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_weight_zero_equals_removing_the_row(init):
    X, model = blobs(4000, 3, 9), MiniBatchKMeans(4, init=init, batch_size=64, random_state=0)
    expected = model.fit(X[::2]).cluster_centers_
    assert (model.fit(X, sample_weight=1 - np.arange(4000) % 2).cluster_centers_ == expected).all()


def test_a_cluster_of_weightless_rows_counts_as_empty():
    X, weights = column([3, 8, 100]).repeat(5000, axis=0), np.repeat([1, 1, 0], 5000)
    with pytest.warns(ClusteringWarning, match="only 2 distinct"):
        MiniBatchKMeans(3, init=X[::5000]).fit(X, sample_weight=weights)

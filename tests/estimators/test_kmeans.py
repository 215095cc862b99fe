"""Whole fits, against brute force and scikit-learn."""

import numpy as np
import pytest
import sklearn.cluster
from scipy.spatial.distance import cdist

from gpukmeans import KMeans, KMedians, datasets, kmeans_plusplus, metrics, progress
from tests import reference
from tests.samples import awkward, blobs

VARIANTS = [
    (KMeans, "euclidean", reference.mean),
    (KMeans, "manhattan", reference.mean),
    (KMeans, "cosine", reference.mean),
    (KMedians, "manhattan", reference.median),
    (KMedians, "euclidean", reference.median),
]
every_variant = pytest.mark.parametrize(("model", "metric", "center_of"), VARIANTS)


@every_variant
@pytest.mark.parametrize("data", ["digits", "bytes", "float32", "far float32"])
def test_a_fit_is_brute_forces(model, metric, center_of, data):
    X = datasets.load_mnist(400)[0] if data == "digits" else awkward(data, 2000, 4)
    fitted = model(6, metric=metric, init=X[:6], tol=0, max_iter=12).fit(X)
    centers, labels, n_iter = reference.lloyd(X, X[:6], metric, center_of, max_iter=12)
    assert (fitted.labels_ == labels).all()
    assert fitted.n_iter_ == n_iter
    np.testing.assert_allclose(fitted.cluster_centers_, centers, rtol=1e-14)


@every_variant
def test_outputs_agree_with_each_other(model, metric, center_of):
    X, weights = blobs(500, 3, 7), np.random.default_rng(0).random(500)
    fitted = model(5, metric=metric, random_state=0).fit(X, sample_weight=weights)
    table = cdist(X, fitted.cluster_centers_, metric.replace("manhattan", "cityblock"))
    costs = weights * table.min(axis=1) ** (2 if (model, metric) == (KMeans, "euclidean") else 1)
    assert (fitted.labels_ == table.argmin(axis=1)).all()
    assert (fitted.predict(X) == fitted.labels_).all()
    assert (fitted.cluster_sizes_ == np.bincount(fitted.labels_)).all()
    assert fitted.score(X, sample_weight=weights) == -fitted.inertia_
    assert fitted.inertia_ == pytest.approx(costs.sum())
    np.testing.assert_allclose(fitted.cluster_inertia_, np.bincount(fitted.labels_, costs))
    np.testing.assert_allclose(fitted.transform(X), table, atol=1e-14)
    for n in (1, 3):
        indices, distances = fitted.nearest(X, n)
        assert (indices == table.argsort(axis=1)[:, :n]).all()
        np.testing.assert_allclose(distances, np.sort(table, axis=1)[:, :n], atol=1e-14)


@pytest.mark.parametrize("n", [2, 40])
def test_nearest_centres_that_tie_come_in_order(n):
    X = awkward("ties", 200, 5)
    fitted = KMeans(40, n_init=1, max_iter=1, random_state=0).fit(X)
    fitted.cluster_centers_ = X[:40]
    expected = reference.distances(X, X[:40]).argsort(axis=1, kind="stable")[:, :n]
    assert (fitted.nearest(X, n)[0] == expected).all()


@every_variant
@pytest.mark.parametrize("far_start", [False, True])
def test_weights_equal_repeated_rows(model, metric, center_of, far_start):
    X, copies = blobs(200, 3, 5), np.random.default_rng(1).integers(4, size=200)
    start = X[:4].copy()
    start[2] = start[0] if far_start else start[2]
    weighted = model(4, metric=metric, init=start).fit(X, sample_weight=copies)
    repeated = model(4, metric=metric, init=start).fit(X.repeat(copies, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=1e-13)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)
    assert weighted.n_iter_ == repeated.n_iter_


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("seed", range(3))
def test_it_stops_where_scikit_learn_does(tol, seed):
    X = blobs(3000, 5, 20, seed, spread=1)
    start = np.vstack([X[:7], np.full(5, 99)])  # The last centre starts with no rows.
    ours = KMeans(8, init=start, tol=tol).fit(X)
    theirs = sklearn.cluster.KMeans(8, init=start, n_init=1, tol=tol).fit(X)
    assert (ours.labels_ == theirs.labels_).all()
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_purity_on_all_of_mnist():
    X, y = datasets.load_mnist()
    fits = (KMeans(10, random_state=seed, device="cpu").fit(X) for seed in range(7))
    assert 0.57 <= np.median([metrics.purity(y, fitted.labels_) for fitted in fits]) <= 0.60


@pytest.mark.parametrize("init", ["k-means++", "k-means||"])
def test_seeding_is_as_good_as_scikit_learns(init):
    X = blobs(2000, 4, 30, spread=15)
    params = [{"n_init": 1, "max_iter": 1, "random_state": seed} for seed in range(30)]
    ours = np.mean([KMeans(30, init=init, **each).fit(X).inertia_ for each in params])
    theirs = np.mean([sklearn.cluster.KMeans(30, **each).fit(X).inertia_ for each in params])
    assert ours < 1.15 * theirs


def test_seeding_alone_gives_a_fits_start():
    X = blobs(500, 3, 20)
    centers, indices = kmeans_plusplus(X, 7, random_state=2)
    assert (centers == X[indices]).all()
    assert (
        KMeans(7, init=centers).fit(X).inertia_
        == KMeans(7, n_init=1, refine=False, random_state=2).fit(X).inertia_
    )


def test_more_starts_never_do_worse_and_sometimes_better():
    X = blobs(600, 2, 25, spread=20)
    costs = [
        KMeans(25, init="random", n_init=n, random_state=3).fit(X).inertia_ for n in (1, 3, 20)
    ]
    assert costs[0] >= costs[1] >= costs[2]
    assert costs[0] > costs[2]


@pytest.mark.parametrize(("shape", "starts"), [((150, 4), 10), ((3000, 784), 1)])
def test_automatic_starts_go_by_shape(shape, starts):
    events = []
    with progress.follow(events.append):
        KMeans(10, max_iter=1).fit(blobs(*shape, 3))
    assert [event.total for event in events if event.stage == "start"] == [starts] * starts


@pytest.mark.parametrize("make", [int, np.int64, np.random.default_rng, np.random.RandomState])
def test_a_seed_gives_one_result(make):
    X = awkward("bytes", 300, 5)
    first, again, other = (KMeans(9, n_init=1, random_state=make(s)).fit(X) for s in (4, 4, 5))
    assert (first.cluster_centers_ == again.cluster_centers_).all()
    assert (first.cluster_centers_ != other.cluster_centers_).any()


def test_a_function_may_give_the_start():
    X = blobs(100, 2, 3)
    by_function = KMeans(3, init=lambda X, k, random_state: X[:k]).fit(X)
    assert (by_function.labels_ == reference.lloyd(X, X[:3])[1]).all()


def test_inputs_are_left_alone():
    X, weights = blobs(100, 2, 3), np.arange(100.0)
    start = X[:3].copy()
    for array in (X, weights, start):
        array.flags.writeable = False
    for model, metric, _ in VARIANTS:
        fitted = model(3, metric=metric, init=start, max_iter=1).fit(X, sample_weight=weights)
        assert not np.shares_memory(fitted.cluster_centers_, start)


def discs_and_outliers(rng):
    def disc(n, radius, center):
        angle, reach = rng.uniform(0, 2 * np.pi, n), rng.uniform(0, radius, n)
        return center + np.c_[reach * np.cos(angle), reach * np.sin(angle)]

    return np.vstack([disc(300, 1, 0), disc(300, 1, 1), disc(30, 0.1, 5)])


def test_outliers_do_not_capture_a_median():
    for seed in range(30):
        labels = KMedians(2, random_state=seed).fit_predict(
            discs_and_outliers(np.random.default_rng(seed))
        )
        assert metrics.accuracy(np.arange(600) // 300, labels[:600]) > 0.85


def test_a_fit_from_given_centres_leaves_the_generator_as_it_was():
    X, rng = np.arange(8.0).reshape(4, 2), np.random.default_rng(0)
    KMeans(2, init=X[:2], random_state=rng).fit(X)
    assert rng.random() == np.random.default_rng(0).random()

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import check_estimator

import gpukmeans
from gpukmeans import LDA, PCA, InputError, datasets
from gpukmeans.core import discriminant, principal
from gpukmeans.estimators.loading import load_model
from tests import fake_gpu
from tests.samples import awkward, blobs

STORAGES = [np.asarray, sparse.csr_array]


@pytest.fixture
def iterative(monkeypatch):
    """Send small inputs the way of very wide ones."""
    monkeypatch.setattr(principal, "_DIRECT_SIDE", 0)
    monkeypatch.setattr(discriminant, "_DIRECT_COLUMNS", 0)


def classes(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    return (rng.normal(size=(k, d))[y] + rng.normal(size=(n, d))) @ rng.normal(size=(d, d)), y


def assert_principal(model, X, rtol=1e-7):
    centred = X.astype(float) - X[0]
    centred -= centred.mean(axis=0)
    values, axes, k = linalg.svdvals(centred), model.components_, model.n_components_
    slack = 1e-7 * values[0]
    np.testing.assert_allclose(axes @ axes.T, np.eye(k), atol=1e-9)
    np.testing.assert_allclose(model.singular_values_, values[:k], rtol, slack)
    np.testing.assert_allclose(np.linalg.norm(centred @ axes.T, axis=0), values[:k], rtol, slack)


@pytest.mark.parametrize("model", [PCA(), PCA(0.9, whiten=True), LDA()], ids=repr)
def test_follows_scikit_learns_conventions(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("wanted", [3, 0.9])
@pytest.mark.parametrize("shape", [(200, 12), (12, 200)])
@pytest.mark.parametrize("store", STORAGES)
def test_pca_equals_scikit_learns(store, shape, wanted, whiten):
    X = blobs(*shape, 5)
    ours = PCA(wanted, whiten=whiten).fit(store(X))
    theirs = decomposition.PCA(wanted, whiten=whiten, svd_solver="full").fit(X)
    for name in (name for name in vars(theirs) if name.endswith("_")):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    scores = ours.transform(store(X))
    np.testing.assert_allclose(scores, theirs.transform(X), atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))


@pytest.mark.parametrize("shape", [(2100, 40), (15, 50)])
@pytest.mark.parametrize(
    "kind",
    [
        *("bytes", "ties", "float16", "int64", "far float32", "far float64", "huge float32"),
        *("tiny float64", "huge float64", "mixed units", "outliers"),
    ],
)
def test_pca_of_awkward_rows(kind, shape):
    X = awkward(kind, *shape)
    assert_principal(PCA().fit(X), X)


def test_pca_of_many_extreme_bytes():
    X = 255 * (np.random.default_rng(0).random((40_000, 33)) < 0.01).astype(np.uint8)
    X[:, 3], X[:, 7] = 0, 201
    expected = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    np.testing.assert_allclose(PCA().fit(X).explained_variance_, expected, 1e-10, 1e-10)


@pytest.mark.parametrize("model", [PCA(3), LDA()], ids=repr)
@pytest.mark.parametrize("store", STORAGES)
def test_the_size_of_a_block_does_not_matter(monkeypatch, store, model):
    X, y = classes(500, 8, 4)
    expected = model.fit_transform(X, y)
    monkeypatch.setattr("gpukmeans.backends.array.passes._HOST_BLOCK_CELLS", 100)
    np.testing.assert_allclose(model.fit_transform(store(X), y), expected, atol=1e-8)


def test_pca_far_from_the_origin():
    t = np.linspace(-1, 1, 40)
    model = PCA(1).fit(np.c_[10000 + t, 10000 - t].astype(np.float32))
    np.testing.assert_allclose(model.components_, [[0.707, -0.707]], atol=1e-3)
    np.testing.assert_allclose(model.explained_variance_, [0.719], atol=1e-3)


@pytest.mark.parametrize("wanted", [4, 0.6, 0.999])
@pytest.mark.parametrize("store", STORAGES)
def test_pca_by_iteration(iterative, store, wanted):
    X = blobs(400, 450, 3, spread=1.0) + 1e5
    X[:, 0] = 1e15
    model = PCA(wanted).fit(store(X))
    assert_principal(model, X)
    if wanted < 1:
        shares = model.explained_variance_ratio_.cumsum()
        assert shares[-2] < wanted <= shares[-1]
    assert np.array_equal(model.components_, PCA(wanted).fit(store(X)).components_)


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("store", STORAGES)
def test_pca_by_iteration_past_the_rank(iterative, store, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, rank)) @ rng.normal(size=(rank, 210)) + 1
    assert_principal(PCA(5).fit(store(X)), X)


def test_whitening_keeps_small_units_and_leaves_rounding_alone():
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    X = np.c_[1e-3 * b, 1e6 * a, np.full(500, 0.1)]
    np.testing.assert_allclose(
        PCA(whiten=True).fit_transform(X).std(axis=0, ddof=1), [1, 1, 0], atol=1e-6
    )
    for X in (np.c_[a, b, a + b], blobs(6, 30, 2)):
        assert abs(PCA(whiten=True).fit_transform(X)[:, -1]).max() < 1e-9


@pytest.mark.parametrize("shape", [(300, 6, 4), (300, 3, 9)])
@pytest.mark.parametrize("store", STORAGES)
def test_lda_equals_scikit_learns(store, shape):
    X, y = classes(*shape)
    ours, theirs = LDA(shrinkage=None).fit(store(X), y), LinearDiscriminantAnalysis().fit(X, y)
    for name in ("xbar_", "means_", "priors_", "classes_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5)
    scores = ours.transform(store(X))
    within = scores - np.array([scores[y == c].mean(axis=0) for c in ours.classes_])[y]
    np.testing.assert_allclose(within.var(axis=0), 1, rtol=1e-5)
    # Older releases of scikit-learn divide that variance by n - k.
    scores, expected = abs(scores), abs(theirs.transform(X))
    np.testing.assert_allclose(scores / scores.std(), expected / expected.std(), atol=1e-5)


@pytest.mark.parametrize("priors", [None, [0.1, 0.9], [0.6, 0.1, 0.3], [0.5, 0, 0.5]])
@pytest.mark.parametrize("store", STORAGES)
def test_lda_classifies_by_bayes_rule(store, priors):
    k = len(priors or "four")
    X, y = classes(301, 5, k)
    names = np.array(list("abcd"))[y]
    model = LDA(1, shrinkage=None, priors=priors, store_covariance=True).fit(store(X), names)
    means = np.array([X[y == c].mean(axis=0) for c in range(k)])
    covariance = np.cov((X - means[y]).T, ddof=0)
    joint = np.array([stats.multivariate_normal(m, covariance).pdf(X) for m in means]).T
    joint *= priors or np.bincount(y)
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.covariance_, covariance)
    np.testing.assert_allclose(model.predict_proba(store(X)), expected, atol=1e-6)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), expected, atol=1e-6)
    np.testing.assert_allclose(
        model.decision_function(X), (X @ model.coef_.T + model.intercept_).squeeze(), atol=1e-9
    )
    assert (model.predict(store(X)) == model.classes_[expected.argmax(axis=1)]).all()
    right = expected.argmax(axis=1) == y
    assert model.score(X, names, y + 1) == pytest.approx(np.average(right, weights=y + 1))


def test_lda_gives_scikit_learns_labels_where_columns_are_dependent(tmp_path):
    X, y = datasets.load_mnist(2000)
    gpukmeans.LinearDiscriminantAnalysis().fit(X[:1500], y[:1500]).save(tmp_path / "model.npz")
    expected = LinearDiscriminantAnalysis().fit(X[:1500], y[:1500]).predict(X[1500:])
    assert (load_model(tmp_path / "model.npz").predict(X[1500:]) == expected).all()


def test_an_lda_that_was_saved_as_a_projection_says_so():
    model = load_model(Path(__file__).with_name("format_1") / "LDA.npz")
    vars(model).pop("feature_names_in_", None)
    with pytest.raises(InputError, match="Fit it again to classify"):
        model.predict(model.means_)


@pytest.mark.parametrize("count", [2, 6, "mle"])
@pytest.mark.parametrize("store", STORAGES)
def test_probabilistic_pca_equals_scikit_learns(store, count):
    rng = np.random.default_rng(0)
    X = 50 + rng.normal(size=(90, 3)) @ rng.normal(size=(3, 6)) + rng.normal(0, 0.3, (90, 6))
    ours, theirs = PCA(count, whiten=True).fit(store(X)), decomposition.PCA(count).fit(X)
    assert ours.n_components_ == theirs.n_components_
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-8)
    np.testing.assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-7)
    np.testing.assert_allclose(ours.score_samples(store(X)), theirs.score_samples(X))
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_mle_picks_scikit_learns_rank_in_close_cases():
    rng = np.random.default_rng(0)
    for _ in range(30):
        X = rng.normal(size=(40, 8)) * rng.uniform(1, 3, 8)
        assert PCA("mle").fit(X).n_components_ == decomposition.PCA("mle").fit(X).n_components_


@pytest.mark.parametrize("shrinkage", [0, 0.3, 1])
@pytest.mark.parametrize("kind", ["bytes", "far float32", "mixed units"])
def test_lda_solves_the_shrunk_eigenproblem(kind, shrinkage):
    X, y = awkward(kind, 1500, 35), np.arange(1500) % 4
    axes = LDA(shrinkage=shrinkage).fit(X, y).scalings_
    X = X.astype(float) - X[0]
    means = np.array([X[y == c].mean(axis=0) for c in range(4)])[y]
    within, between = np.cov((X - means).T, ddof=0), np.cov(means.T)
    within = (1 - shrinkage) * within + shrinkage * np.diag(within.diagonal())
    best = linalg.eigvalsh(between, within)[::-1][:3]
    np.testing.assert_allclose(axes.T @ within @ axes, np.eye(3), atol=1e-8)
    np.testing.assert_allclose(axes.T @ between @ axes, np.diag(best), atol=1e-8)


@pytest.mark.parametrize("shrinkage", ["auto", None])
def test_lda_with_singular_scatter(shrinkage):
    X = [[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1]]
    (first,), (second,) = LDA(shrinkage=shrinkage).fit(X, list("aaabbb")).scalings_
    assert first == 0
    assert 0 < second < np.inf


def test_lda_with_classes_far_apart():
    X, y = classes(400, 3, 2)
    X = X + 1e9 * y[:, None]
    scores = LDA(shrinkage=None).fit_transform(X, y)[:, 0]
    assert np.mean([scores[y == c].var() for c in (0, 1)]) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("n", "shrinkage"), [(200, "auto"), (20, 0.2), (200, None)])
@pytest.mark.parametrize("store", STORAGES)
def test_lda_by_iteration(request, store, n, shrinkage):
    X, y = classes(n, 30, 4)
    X = np.c_[X, np.full(n, 7.0)]
    expected = LDA(shrinkage=shrinkage).fit_transform(X, y)
    request.getfixturevalue("iterative")
    scores = LDA(shrinkage=shrinkage).fit_transform(store(X), y)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_lda_does_not_separate_shuffled_labels():
    X, y = datasets.load_mnist(100)

    def separation(y, **params):
        scores = LDA(**params).fit_transform(X, y)
        return NearestCentroid().fit(scores, y).score(scores, y)

    shuffled = np.random.default_rng(0).permutation(y)
    assert separation(shuffled, shrinkage=1e-3) > 0.98
    assert separation(shuffled) < 0.75
    assert separation(y) > 0.9


@pytest.mark.parametrize("model", [PCA(2, whiten=True), LDA(2)], ids=repr)
def test_a_saved_model_projects_alike(model, tmp_path):
    X, y = classes(60, 3, 3)
    model.fit(X, y.astype(str)).save(tmp_path / "model.npz")
    assert np.array_equal(load_model(tmp_path / "model.npz").transform(X), model.transform(X))


@pytest.mark.parametrize("model", [PCA(2), LDA(2)], ids=repr)
def test_data_frames(model):
    X, y = classes(60, 3, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    assert list(model.fit(frame, pd.Series(y).astype(str)).feature_names_in_) == list("abc")
    with pytest.raises(InputError, match="same order"):
        model.transform(frame[list("cba")])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (PCA(4), None, "at most 3"),
        (PCA(1.0), None, "share between 0 and 1"),
        (PCA(whiten="yes"), None, "True or False"),
        (LDA(2), [0, 1] * 3, "at most 1"),
        (LDA(), [5] * 6, "only 1 class"),
        (LDA(), [0, 1], "2 entries, but X has 6 rows"),
        (LDA(), np.arange(6) / 7, "not measurements"),
        (LDA(priors=[1, 2, 3]), [0, 1] * 3, "each of the 2 classes"),
        (LDA(covariance_estimator=len), [0, 1] * 3, "covariance_estimator is not supported"),
        (LDA(shrinkage=2), [0, 1] * 3, "from 0 to 1"),
    ],
)
def test_bad_input(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(blobs(6, 3, 2), y)


def test_too_large_a_result_is_refused():
    with pytest.raises(InputError, match="smaller n_components"):
        PCA().fit(sparse.eye_array(50_000))


@pytest.mark.parametrize("shape", [(150, 40), (20, 60), (150, 140)])
@pytest.mark.parametrize("kind", [PCA, LDA])
def test_cuda_agrees_with_the_cpu(request, kind, shape):
    X, y = awkward("bytes", *shape), np.arange(shape[0]) % 3
    expected = kind(2, device="cpu").fit_transform(X, y)
    if shape[1] > 100:
        request.getfixturevalue("iterative")
    with fake_gpu.installed() as machine:
        on_gpu = machine.cupy.asarray(X)
        model = kind(2).fit(on_gpu, y)
        assert model.device_ == "cuda:0"
        np.testing.assert_allclose(model.transform(on_gpu).get(), expected, atol=1e-4)


def test_predictions_and_likelihoods_on_a_gpu():
    X, y = classes(60, 4, 3)
    lda, pca = LDA().fit(X, y), PCA(2).fit(X)
    with fake_gpu.installed() as machine:
        rows = machine.cupy.asarray(X)
        gpu_lda, gpu_pca = LDA().fit(rows, y), PCA(2).fit(rows)
        labels, chances = gpu_lda.predict(rows), gpu_lda.predict_proba(rows).get()
        score, covariance = gpu_pca.score(rows), gpu_pca.get_covariance().get()
    assert (labels == lda.predict(X)).all()
    assert score == pytest.approx(pca.score(X))
    np.testing.assert_allclose(chances, lda.predict_proba(X))
    np.testing.assert_allclose(covariance, pca.get_covariance())


@pytest.mark.parametrize("shrinkage", [0.01, 0.5, 1.0])
def test_scikit_learns_name_for_lda_shrinks_as_it_does(shrinkage):
    from sklearn import datasets, discriminant_analysis

    X, y = datasets.load_wine(return_X_y=True)
    ours, theirs = (
        library.LinearDiscriminantAnalysis("lsqr", shrinkage).fit(X, y)
        for library in (gpukmeans, discriminant_analysis)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    np.testing.assert_allclose(ours.covariance_, theirs.covariance_, rtol=1e-9)

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import (
    ClusteringWarning,
    InputError,
    KMeans,
    KMedians,
    fit_many,
    load_model,
    progress,
)
from gpukmeans.estimators.size_limits import balanced_sizes
from tests import reference
from tests.agreement import MODELS, same, same_fit, uneven_weights
from tests.samples import blobs, column

X = blobs(240, 3, 3)
VARIANTS = {
    "k-means": lambda X, centers: reference.distances(X, centers),
    "cosine": lambda X, centers: reference.distances(X, centers, "cosine") / 2,
    "manhattan": lambda X, centers: reference.distances(X, centers, "manhattan"),
    "k-medians": lambda X, centers: reference.distances(X, centers, "manhattan"),
    "euclidean k-medians": lambda X, centers: reference.distances(X, centers) ** 0.5,
}


def balanced(k=8, **params):
    return KMeans(k, **{"size_min": 240 // k, "size_max": 240 // k, "random_state": 0} | params)


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_labels_are_the_best_within_the_limits_and_inertia_is_their_cost(name, form):
    model = MODELS[name](7, size_min=32, size_max=36, n_init=1, random_state=0).fit(form(X))
    costs = VARIANTS[name](X, model.cluster_centers_)
    same(model.cluster_sizes_, np.bincount(model.labels_), "sizes")
    assert 32 <= model.cluster_sizes_.min() <= model.cluster_sizes_.max() <= 36
    assert model.inertia_ == pytest.approx(costs[np.arange(240), model.labels_].sum())
    assert model.inertia_ == pytest.approx(reference.least_bounded_cost(costs, 32, 36))
    same(model.predict(form(X)), costs.argmin(axis=1), "predictions")
    assert (model.labels_ != costs.argmin(axis=1)).any()


def test_costs_never_rise_and_the_centres_end_as_their_rows_means():
    model, events = balanced(init=X[:8], tol=0), []
    with progress.follow(events.append, costs=True):
        model.fit(X)
    costs = [event.cost for event in events if event.stage == "iterating"]
    assert costs == sorted(costs, reverse=True)
    assert model.converged_
    assert np.allclose(model.cluster_centers_, [X[model.labels_ == c].mean(0) for c in range(8)])
    same_fit(model, balanced(init=X[:8], tol=0).fit(X))


@pytest.mark.parametrize("params", [{}, {"init": X[[0, 0, 1, 2]]}, {"refine": True}])
def test_limits_that_never_bind_change_nothing(params):
    free, limited = (KMeans(4, size_max=most, random_state=0, **params) for most in (None, 239))
    same_fit(limited.fit(X), free.fit(X))


@pytest.mark.parametrize("params", [{"init": "hierarchical"}, {"refine": True}, {"init": "random"}])
@pytest.mark.parametrize("max_iter", [0, 3])
def test_every_start_keeps_to_the_limits(params, max_iter):
    model = balanced(max_iter=max_iter, n_init=2, **params).fit(X)
    assert set(model.cluster_sizes_) == {30}
    assert model.n_iter_ <= max_iter


def test_given_centres_are_adopted():
    model = KMeans(2, init=column([0, 10]), max_iter=0, size_max=2).fit(column([2, 1, 0, 3]))
    assert (model.labels_.tolist(), model.inertia_) == ([1, 0, 0, 1], 64 + 1 + 49)
    same(model.cluster_centers_, column([0, 10]), "centres")


def test_equal_rows_are_split_where_the_limits_need_it():
    rows = column([0] * 9 + [5] * 3)
    for kind in KMeans, KMedians:
        model = kind(4, size_max=3, random_state=0).fit(rows)
        assert (model.cluster_sizes_.tolist(), model.inertia_) == ([3] * 4, 0)
    with pytest.warns(ClusteringWarning, match="only 2 distinct rows"):
        model = KMeans(6, size_max=5, random_state=0).fit(rows)
    assert (model.cluster_sizes_.max(), model.inertia_) == (5, 0)


def test_rows_with_no_direction_count_and_fill_any_cluster():
    rows = np.r_[[[1, 0]] * 3, [[0, 1]] * 2, [[0, 0]] * 3]
    model = KMeans(2, metric="cosine", size_max=4, random_state=0).fit(rows)
    assert (np.bincount(model.labels_).tolist(), model.inertia_) == ([4, 4], 3)


@pytest.mark.parametrize("seed", range(6))
def test_weights_keep_to_the_limits_within_the_heaviest_row(seed):
    rng = np.random.default_rng(seed)
    weights = [rng.random(240), rng.integers(5, size=240), uneven_weights(240)][seed % 3]
    least, most = weights.sum() / 8 * np.array([[1, 1], [0.9, 1.1]][seed % 2])
    model = balanced(size_min=least, size_max=most, n_init=1, tol=0).fit(X, sample_weight=weights)
    loads = np.bincount(model.labels_, weights, 8)
    assert least - weights.max() < loads.min() <= loads.max() < most + weights.max()
    assert model.converged_


def test_a_row_heavier_than_a_cluster_leaves_the_others_to_share_the_rest():
    weights = np.r_[10_000, np.ones(239)]
    model = balanced(size_min=10_239 / 8, size_max=10_239 / 8).fit(X, sample_weight=weights)
    assert model.converged_
    assert model.cluster_sizes_.all()
    assert np.median(model.cluster_sizes_) == 34


@pytest.mark.parametrize("n_light", [10, 23])
def test_two_heavy_rows_never_share_a_cluster_among_whole_weights(n_light):
    weights, rows = np.r_[100, 100, np.ones(n_light)], column([0, 0, *range(50, 50 + n_light)])
    mean = weights.sum() / 10
    model = balanced(10, size_min=mean, size_max=mean).fit(rows, sample_weight=weights)
    assert np.bincount(model.labels_, weights).max() < mean + 100


def test_weights_of_one_can_be_balanced():
    least, most = balanced_sizes(7, 240, np.ones(240))
    model = balanced(7, size_min=least, size_max=most, refine=False).fit(X, sample_weight=1)
    assert set(model.cluster_sizes_) == {34, 35}


def test_equal_weights_count_as_rows_and_no_weight_as_no_row():
    weights = np.full(240, 0.1) * (np.arange(240) % 6 > 0)
    found = balanced(size_min=2.45, size_max=2.55, refine=False).fit(X, sample_weight=weights)
    kept = balanced(size_min=2.45, size_max=2.55, refine=False)
    kept.fit(X[weights > 0], sample_weight=0.1)
    assert set(kept.cluster_sizes_) == {25}
    same(found.labels_[weights > 0], kept.labels_, "labels")
    same(found.cluster_centers_, kept.cluster_centers_, "centres")
    twins = balanced(size_min=30, size_max=30).fit(
        np.r_[X, X], sample_weight=np.repeat([1, 0], 240)
    )
    assert (twins.labels_[:240] != twins.labels_[240:]).sum() <= 8  # Only on a border.


@pytest.mark.parametrize(
    ("limits", "weight", "said"),
    [
        ({"size_max": 34}, None, "size_max=34 cannot be met with 240 rows in 7 .* size_max=35"),
        ({"size_min": 34.5}, None, "is size_min=34\\."),
        ({"size_min": 40, "size_max": 30}, None, "is size_min=34 with size_max=35"),
        ({"size_max": 35}, 2, "a weight of 480 .* size_max=68.571428571"),
        ({"size_min": 0.1}, None, "no share"),
        ({"size_min": -1}, None, "size_min must be a finite number"),
        ({"size_max": "10"}, None, "size_max must be a finite number"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_with_the_nearest_that_can(limits, weight, said):
    events = []
    with progress.follow(events.append), pytest.raises(InputError, match=said):
        KMeans(7, **limits).fit(X, sample_weight=weight)
    assert not events


@pytest.mark.parametrize("weighted", [False, True])
def test_kernels_and_threads_change_no_bit(weighted, monkeypatch):
    rows = blobs(2400, 2, 3).round(1)
    weights = np.random.default_rng(0).random(2400) * 2 if weighted else None

    def fit(mode, threads):
        monkeypatch.setenv("GPUKMEANS_CPU", mode)
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = KMeans(6, size_min=380, size_max=420, n_init=1, max_iter=6, random_state=0)
        return model.fit(rows, sample_weight=weights)

    monkeypatch.setattr("gpukmeans.backends.cpu.search.shortlist._LONGEST_RANGE", 100)
    same_fit(fit("tuned", "3"), fit("plain", "1"))


def test_memory_maps_saved_models_and_many_fits_keep_the_limits(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    model = balanced(n_init=1, refine=False).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    model.save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    same_fit(loaded, model)
    same_fit(loaded.fit(X), model)
    for each in fit_many(loaded, np.stack([X] * 16)):
        same_fit(each, model)

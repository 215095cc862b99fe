"""Small inputs that other tools get wrong. The GPU tests run these too, on their own device."""

import numpy as np
import pytest

from gpukmeans import ClusteringWarning, InputError, KMeans, KMedians
from tests.samples import blobs, column

INITS = ["k-means++", "k-means||", "random"]


def sorted_centers(model):
    return sorted(model.cluster_centers_[:, 0].tolist())


@pytest.mark.parametrize(("offset", "dtype"), [(50_000, np.float32), (1.7e9, float), (2**50, int)])
def test_far_from_the_origin(offset, dtype, device):
    X = column(offset + np.array([0, 1, 4, 5]), dtype)
    model = KMeans(2, random_state=0, device=device).fit(X)
    assert sorted_centers(model) == [offset + 0.5, offset + 4.5]
    assert model.inertia_ == 1
    assert (model.predict(X) == model.labels_).all()


@pytest.mark.parametrize("value", [255, 0.1])
def test_long_sums_lose_nothing(value):
    X = column([0] * 10 + [value] * 299_990, np.float32)
    assert sorted_centers(KMeans(2, random_state=0).fit(X)) == [0, np.float32(value)]


def test_a_huge_row_leaves_no_trace_in_the_cluster_that_it_leaves(device):
    X = column([0.1, 0.2, 0.6, 1e40, 1.1e40])
    model = KMeans(2, init=column([0, 2.1e40]), tol=0, device=device).fit(X)
    assert sorted_centers(model) == pytest.approx([0.3, 1.05e40], rel=1e-15)


@pytest.mark.parametrize("model", [KMeans, KMedians])
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("values", [[3] * 5 + [8] * 5, [0.1] * 3 + [0.7] * 7])
def test_too_few_distinct_rows(model, init, values, device):
    X = column(values)
    with pytest.warns(ClusteringWarning, match="only 2 distinct rows for 4 clusters"):
        fitted = model(4, init=init, tol=0, random_state=0, device=device).fit(X)
    assert (fitted.n_iter_, fitted.inertia_, fitted.converged_) == (1, 0, True)
    assert np.isfinite(fitted.cluster_centers_).all()
    assert len({*zip(values, fitted.labels_.tolist(), strict=True)}) == 2


@pytest.mark.parametrize(
    ("lengths", "count"),
    # Other multiples round when they are scaled, and may count as a second row.
    [(2.0 ** np.arange(8), "1"), (np.arange(1, 9) / 7, "[12]")],
)
def test_too_few_directions(lengths, count, device):
    X = np.outer(lengths, [0.3, 0.9, 0.1])
    with pytest.warns(ClusteringWarning, match=f"only {count} distinct"):
        model = KMeans(3, metric="cosine", tol=0, n_init=1, random_state=0, device=device).fit(X)
    assert model.n_iter_ == 1


@pytest.mark.parametrize("model", [KMeans, KMedians])
def test_a_refill_ignores_rows_of_no_weight(model, device):
    fitted = model(2, init=column([3, -500]), device=device)
    fitted.fit(column([0, 0.5, 6, 6.5, 900, 901]), sample_weight=[1, 1, 1, 1, 0, 0])
    assert sorted_centers(fitted) == [0.25, 6.25]


@pytest.mark.parametrize("model", [KMeans, KMedians])
@pytest.mark.parametrize("init", INITS)
def test_weight_zero_equals_removing_the_row(model, init, device):
    X, weights = blobs(90, 2, 6), np.arange(90) % 3
    X[weights == 0] *= 1e4
    params = {"init": init, "n_init": 1, "tol": 0.01, "random_state": 1, "device": device}
    whole = model(4, **params).fit(X, sample_weight=weights)
    part = model(4, **params).fit(X[weights > 0], sample_weight=weights[weights > 0])
    np.testing.assert_allclose(whole.cluster_centers_, part.cluster_centers_, rtol=1e-14)
    assert whole.n_iter_ == part.n_iter_
    assert whole.inertia_ == pytest.approx(part.inertia_, rel=1e-13)


def test_outputs_describe_the_last_centres(device):
    model = KMeans(2, init=column([0, 1]), max_iter=1, device=device)
    model.fit(column([0, 1, 2, 3, 10, 11]))
    assert sorted_centers(model) == [0, 5.4]
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 1]
    assert model.inertia_ == pytest.approx(63.28)
    assert not model.converged_


@pytest.mark.parametrize("scale", [1e-6, 1e-30, 1e-149, 1e30, 1e150])
def test_scale_changes_nothing(scale, device):
    model = KMeans(2, random_state=0, device=device).fit(column([0, 1, 2, 3, 10, 11]) * scale)
    assert sorted_centers(model) == pytest.approx([1.5 * scale, 10.5 * scale], rel=1e-14, abs=0)


@pytest.mark.parametrize(("fitted", "given"), [("f4", "f8"), ("f8", "f4"), ("u1", "f2")])
def test_another_dtype_at_predict(fitted, given, device):
    X = np.random.default_rng(0).integers(200, size=(60, 3))
    model = KMeans(4, n_init=1, random_state=0, device=device).fit(X.astype(fitted))
    assert (model.predict(X.astype(given)) == model.labels_).all()


def test_medians_go_column_by_column(device):
    model = KMedians(1, n_init=1, device=device).fit([[0, 9], [1, 0], [2, 5]])
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[1, 5]], 11)


def test_k_medians_assigns_by_manhattan_distance(device):
    X = [[3, 3]] * 3 + [[5, 0]] * 3 + [[0, 0]]
    model = KMedians(2, init=[[3, 3], [5, 0]], device=device).fit(X)
    assert (model.labels_[-1], model.inertia_) == (1, 5)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_cell_is_named(bad, name, dtype, device):
    X = np.arange(10, dtype=dtype).reshape(5, 2)
    model = KMeans(2, n_init=1, device=device).fit(X)
    X[2, 1] = bad
    for call in (model.fit, model.predict, model.transform, model.score):
        with pytest.raises(InputError, match=f"{name} at row 2, column 1"):
            call(X)


def test_empty_clusters_take_the_farthest_distinct_rows_in_order(device):
    X = column([0, 1, 2, 30, 30, -20])
    model = KMeans(3, init=column([1e3, 1, 2e3]), max_iter=1, device=device).fit(X)
    assert model.cluster_centers_[:, 0].tolist() == [30, 1, -20]


def test_a_cluster_keeps_its_last_distinct_row(device):
    model = KMeans(3, init=column([1, 60, -1e3]), max_iter=1, device=device)
    assert model.fit(column([0, 1, 4, 100, 100])).cluster_centers_[:, 0].tolist() == [0.5, 100, 4]


def test_a_loose_tolerance_leaves_no_cluster_empty(device):
    X = column([-1.1, -1, 1, 1.2])
    model = KMeans(3, init=column([-2.1, 0, 2.1]), tol=1e6, device=device).fit(X)
    assert model.cluster_sizes_.all()


def test_an_empty_document_under_cosine(device):
    X = np.array([[2, 0], [0, 0], [0, 3], [0, 1]])
    model = KMeans(2, metric="cosine", init=[[0, 5], [1, 0]], device=device).fit(X)
    assert model.cluster_centers_.tolist() == [[0, 1], [1, 0]]
    assert model.labels_.tolist() == model.predict(X).tolist() == [1, 0, 0, 0]
    assert model.inertia_ == 1
    assert model.transform(X)[1].tolist() == [1, 1]


def test_too_few_distinct_rows_with_weights(device):
    model = KMeans(4, n_init=1, random_state=0, device=device)
    with pytest.warns(ClusteringWarning, match="only 2 distinct"):
        model.fit(column([0.3] * 5 + [0.7] * 5), sample_weight=[3] * 10)
    assert model.inertia_ == 0


def test_refills_that_go_round_in_circles_end(device):
    model = KMeans(3, n_init=1, max_iter=1000, random_state=0, device=device)
    model.fit(column([0.3, 0.1 + 0.2, 0.7, 0.3, 0.7]), sample_weight=[6, 7, 1, 7, 4])
    assert model.n_iter_ < 10
    assert model.inertia_ < 1e-30

"""Every way to hold the same numbers gives one result, and every other input a clear error."""

import numpy as np
import pandas as pd
import pytest

from gpukmeans import InputError, KMeans, KMedians, MiniBatchKMeans

X = np.random.default_rng(0).integers(100, size=(40, 3))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(array):
    return np.frombuffer(b"\0" + array.astype(float).tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "hold",
    [
        *(lambda X, t=t: X.astype(t) for t in ["i1", "u2", "u8", ">f4", "f2", "g", object]),
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.array,
        unaligned,
        OnlyDLPack,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
    ],
)
@pytest.mark.parametrize("model", [KMeans, KMedians])
def test_the_container_does_not_matter(hold, model):
    expected = model(4, random_state=0).fit(X).cluster_centers_
    assert (model(4, random_state=0).fit(hold(X)).cluster_centers_ == expected).all()


def test_booleans_count_as_0_and_1():
    assert KMeans(1).fit([[True], [False]]).cluster_centers_ == 0.5


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.empty((0, 3)), r"0 sample\(s\)"),
        (np.empty((3, 0)), r"0 feature\(s\)"),
        ([1, 2, 3], r"reshape\(-1, 1\)"),
        (np.zeros((4, 2, 2)), r"reshape\(len\(X\), -1\)"),
        ([[1, 2], [3]], "one length"),
        ([["a"], ["b"]], "Convert them to numbers"),
        ([[10**400], [1]], "too large"),
        ([[1j], [2]], "Complex"),
        ([[1], [None]], "NaN at row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "b": [3, "n/a"]}), r"X\[1, 1\] is 'n/a'"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([3, None], "Int64")}), "NaN at row 1, column 1"),
        (np.ma.masked_equal([[1], [2]], 2), "masked"),
        ([[1e200], [0]], "overflow.*Scale the data down"),
        ([[1e-200], [0]], "underflow.*Scale the data up"),
        ([[1]], "n_clusters=2 is more than the 1 row of X"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(InputError, match=message):
        KMeans(2).fit(data)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], r"sample_weight\[1\] is -1"),
        ([1, 1, np.nan], r"sample_weight\[2\] is nan"),
        ([0, 0, 0], "Every weight"),
        ([5e-324] * 3, "Scale the weights up"),
        ([1, 1], "each of the 3 rows"),
        ([1e307, 1, 1], "or the weights down"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        KMeans(2).fit([[0], [1], [2]], sample_weight=weights)


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        *((KMeans, "n_clusters", value) for value in (0, 2.5, "3", True, None)),
        *((KMeans, "init", value) for value in ("kmeans", None, [[0, 0, 0]], [[np.nan] * 3] * 8)),
        *((KMeans, "tol", value) for value in (-1, np.nan, "0")),
        *((KMeans, "device", value) for value in ("gpu", "cuda:", "cuda:-1", None)),
        (KMeans, "algorithm", "fast"),
        (KMeans, "n_init", 0),
        (KMeans, "max_iter", -1),
        (KMeans, "refine", "yes"),
        (KMeans, "refine", "no"),
        (KMeans, "random_state", -1),
        (KMedians, "metric", "cosine"),
        (MiniBatchKMeans, "batch_size", 0),
        (MiniBatchKMeans, "max_no_improvement", -1),
    ],
)
def test_a_bad_parameter_is_named(model, name, value):
    with pytest.raises(InputError, match=f"^{name} "):
        model(**{name: value}).fit(X)


def test_bad_requests_of_a_fitted_model():
    model = KMeans(2).fit(X)
    with pytest.raises(InputError, match="X has 2 features, but KMeans is expecting 3"):
        model.predict(X[:, :2])
    with pytest.raises(InputError, match="only 2 centres"):
        model.nearest(X, 3)


def test_cosine_needs_a_direction():
    with pytest.raises(InputError, match="no direction"):
        KMeans(1, metric="cosine").fit(np.zeros((3, 2)))
    with pytest.raises(InputError, match="init has a centre of zeros"):
        KMeans(1, metric="cosine", init=[[0, 0]]).fit(np.ones((3, 2)))


def test_assigned_centres_count_by_their_direction_under_cosine():
    model = KMeans(2, metric="cosine").fit(X)
    model.cluster_centers_ = [[10, 0, 0], [0, 0.5, 0]]
    assert model.transform([[3, 0, 0]]).tolist() == [[0, 1]]


def test_predictions_keep_to_the_metric_of_the_fit():
    model = KMeans(3).fit(X).set_params(metric="cosine")
    assert (model.predict(X) == model.labels_).all()
    with pytest.raises(InputError, match="has changed since the last batch"):
        MiniBatchKMeans(3).partial_fit(X).set_params(metric="cosine").partial_fit(X)

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from gpukmeans import LDA, PCA, KMeans, features
from gpukmeans.errors import InputError
from gpukmeans.estimators.loading import load_model
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.estimators.spectral import SpectralClustering
from gpukmeans.files import read

MEASURES = ["length", "mass", "same"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    group = np.arange(60) % 2
    columns = {"id": np.arange(60), "name": [f"n{i}" for i in range(60)]}
    columns |= {"length": group + rng.normal(0, 0.05, 60), "mass": rng.normal(4000, 500, 60)}
    return pd.DataFrame({**columns, "same": 0.1})


@pytest.fixture
def saved(frame, tmp_path):
    frame.to_csv(tmp_path / "train.csv", index=False)
    Prepared(KMeans(2, random_state=0)).fit(read(tmp_path / "train.csv")).save(tmp_path / "m.npz")
    return load_model(tmp_path / "m.npz")


def test_standardising_agrees_with_scikit_learn_and_can_be_undone(frame):
    X, preparation = frame[MEASURES], Preparation()
    rows = preparation.fit_transform(X)
    np.testing.assert_allclose(rows, StandardScaler().fit_transform(X), atol=1e-12)
    np.testing.assert_allclose(preparation.inverse_transform(rows), X)
    assert not rows[:, 2].any()


def test_centres_are_shown_in_the_original_units(saved, frame):
    expected = frame[MEASURES].groupby(saved.labels_).mean()
    np.testing.assert_allclose(saved.original_centers_, expected)
    assert saved.preparation.columns_ == MEASURES
    assert saved.cluster_centers_.shape == (2, saved.n_features_in_)


@pytest.mark.parametrize(
    "raw",
    [
        lambda frame: frame,
        lambda frame: frame.iloc[:, ::-1].rename(columns=str.upper).convert_dtypes(),
        lambda frame: frame.to_numpy(),
        lambda frame: frame[MEASURES].to_numpy().tolist(),
    ],
)
def test_a_saved_model_takes_raw_rows(saved, frame, raw):
    np.testing.assert_array_equal(saved.predict(raw(frame)), saved.labels_)


@pytest.mark.parametrize("header", [True, False])
def test_a_new_file_gets_the_fitted_columns(saved, frame, tmp_path, header):
    (frame.iloc[:, ::-1] if header else frame).to_csv(
        tmp_path / "n.csv", index=False, header=header
    )
    data = saved.read(tmp_path / "n.csv")
    np.testing.assert_array_equal(saved.predict(data), saved.labels_)
    assert len(data.identifiers) == 2


def test_gaps_take_the_fitted_means(saved, frame, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("length,mass,same\n1,,0.1\n0,9,0.1\n")
    expected = saved.transform([[1, frame["mass"].mean(), 0.1]])
    for data in (read(path), saved.read(path), saved.read(path, n_samples=1)):
        np.testing.assert_allclose(saved.transform(data)[:1], expected)


def test_other_columns_are_refused(saved, frame):
    with pytest.raises(InputError, match="no column 'mass'"):
        saved.predict(frame.drop(columns="mass"))
    with pytest.raises(InputError, match=r"4 columns.*length, mass, same"):
        saved.predict(np.ones((2, 4)))


def test_image_features_are_saved(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (20, 12, 16), np.uint8)
    model = Prepared(KMeans(3, random_state=0), Preparation(features="gradient")).fit(images)
    model.save(tmp_path / "m.npz")
    expected = KMeans(3, random_state=0).fit_predict(features.gradient(images))
    np.testing.assert_array_equal(load_model(tmp_path / "m.npz").predict(images), expected)
    with pytest.raises(InputError, match="need images"):
        Preparation(features="gradient").fit(np.ones((5, 4)))


def test_a_map_is_passed_on_or_copied_once(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).random((100_000, 40), np.float32))
    data = read(tmp_path / "X.npy")
    assert Preparation().fit_transform(data) is data.X
    tracemalloc.start()
    rows = Preparation(standardize=True).fit_transform(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows.dtype == np.float32
    assert peak < data.X.nbytes + 6e6


def test_a_method_that_cannot_predict_is_not_saved():
    with pytest.raises(InputError, match="cannot predict"):
        Prepared(SpectralClustering()).writer()


def test_reordered_columns_of_an_array_are_reordered_again(tmp_path):
    X, path = np.random.default_rng(0).normal(size=(60, 3)) * [1, 9, 3], tmp_path / "X.npy"
    np.save(path, X)
    Prepared(KMeans(3)).fit(read(path, columns="3,1,2")).save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert loaded.n_clusters == 3
    for rows in X, read(path), loaded.read(path):
        assert (loaded.predict(rows) == loaded.labels_).all()


def test_a_preparation_that_does_nothing_is_not_saved(tmp_path):
    Prepared(KMeans(2)).fit(np.eye(3)).save(tmp_path / "model.npz")
    assert type(load_model(tmp_path / "model.npz")) is KMeans


def test_a_projection_has_a_score(frame):
    data = read(frame.assign(label=np.arange(60) % 2))
    assert Prepared(LDA()).fit(data).score(data) == 1
    model = Prepared(PCA(1)).fit(data)
    assert model.score(data) == model.model.score(model.preparation.transform(data))

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpukmeans import LDA, PCA, InputError, KMeans, KMedians, MiniBatchKMeans, load_model
from tests.samples import blobs

FRAME = pd.DataFrame(blobs(60, 3, 3), columns=["a", "größe", "=1+1"])
CLASSES = np.array(["x", "y", "z"] * 20, object)
FIRST_FORMAT = Path(__file__).with_name("format_1")


@pytest.fixture
def saved(tmp_path):
    KMeans(3).fit(FRAME).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize(
    "model",
    [
        KMeans(np.int64(3), metric="cosine", random_state=7),
        KMeans(2, init=FRAME[:2]),
        KMedians(2, init=[[0, 0, 0], [1, 1, 1]], metric="euclidean"),
        MiniBatchKMeans(3, batch_size=8),
        PCA(2, whiten=True),
        LDA(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_comes_back_whole(model, tmp_path):
    model.fit(FRAME, CLASSES).save(tmp_path / "any name")
    loaded = load_model(tmp_path / "any name", device="cpu")
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    for name, value in (vars(model) | {"device": "cpu"}).items():
        assert np.array_equal(getattr(loaded, name), value), name
    assert (loaded.transform(FRAME) == model.transform(FRAME)).all()


def test_a_subclass_a_generator_and_a_function_are_left_behind(tmp_path):
    class Mine(KMeans):
        pass

    model = Mine(2, init=lambda X, k, random_state: X[:k], random_state=np.random.default_rng(0))
    model.fit(FRAME).save(tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert repr(loaded) == "KMeans(n_clusters=2)"
    assert (loaded.predict(FRAME) == model.labels_).all()


@pytest.mark.parametrize("name", ["KMeans", "KMedians", "MiniBatchKMeans"])
def test_clusters_in_the_first_format_still_open(name):
    # Fitted to (0, 0), (2, 0), (10, 4) and (10, 6), in columns named x and y.
    model = load_model(FIRST_FORMAT / f"{name}.npz")
    assert type(model).__name__ == name
    assert model.cluster_centers_.tolist() == [[1, 0], [10, 5]]
    assert (model.labels_.tolist(), model.inertia_) == ([0, 0, 1, 1], 4)
    assert model.predict(pd.DataFrame({"x": [9, 0], "y": [9, 1]})).tolist() == [1, 0]


@pytest.mark.parametrize("model", [PCA(1), LDA(1)], ids=["PCA", "LDA"])
def test_projections_in_the_first_format_still_open(model):
    frame = pd.DataFrame({"x": [0, 2, 10, 10], "y": [0, 0, 4, 6]})
    loaded = load_model(FIRST_FORMAT / f"{type(model).__name__}.npz")
    # That LDA was scaled by a variance over n - k rows, and keeps its scale.
    scale = 0.5**0.5 if isinstance(model, LDA) else 1
    expected = scale * model.fit_transform(frame, [0, 0, 1, 1])
    np.testing.assert_allclose(loaded.transform(frame), expected)


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"model\.npz is not a whole"):
            load_model(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.update(format_version=3), "format version 3.*Upgrade"),
        (lambda arrays: arrays.pop("gpukmeans"), "no gpukmeans model"),
        (lambda arrays: arrays.pop("cluster_centers_"), "not a whole"),
        (lambda arrays: arrays.update(labels_=np.array([print], object)), "not a whole"),
        (
            lambda arrays: arrays.update(
                gpukmeans=json.dumps({"model": "Popen", "params": {}, "fitted": {}})
            ),
            "not a whole",
        ),
    ],
    ids=["newer", "foreign", "incomplete", "pickle", "unknown class"],
)
def test_other_archives_are_refused(saved, change, message):
    with np.load(saved) as archive:
        arrays = dict(archive)
    change(arrays)
    np.savez(saved, **arrays)
    with pytest.raises(InputError, match=message):
        load_model(saved)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), load_model(saved)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_classes_that_json_lacks_are_kept_as_text(tmp_path):
    model = LDA().fit(FRAME, pd.cut(FRAME["a"], 3))
    model.save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").classes_.tolist() == list(map(str, model.classes_))


def test_a_prepared_model_in_the_first_format_still_opens():
    model = load_model(FIRST_FORMAT / "Prepared.npz")  # The same rows, standardised.
    np.testing.assert_allclose(model.original_centers_, [[1, 0], [10, 5]], atol=1e-12)
    assert model.predict(pd.DataFrame({"y": [9, None], "x": [9, 0]})).tolist() == [1, 0]


def test_a_table_model_in_the_first_format_keeps_its_own_preparation(tmp_path):
    # It was fitted to these rows, and standardised each column as a plain number.
    fitted = {"lat": [0, 2, 50, 52], "lon": [0, 0, 9, 9], "vip": [0, 0, 0, 1]}
    frame = pd.DataFrame({**fitted, "date": [20240130, 20240131, 20240201, 20240202]})
    frame.to_csv(tmp_path / "new.csv", index=False)
    load_model(FIRST_FORMAT / "table.npz").save(tmp_path / "again.npz")
    for model in map(load_model, (FIRST_FORMAT / "table.npz", tmp_path / "again.npz")):
        for rows in frame, model.read(tmp_path / "new.csv"):
            expected = (frame - frame.mean()) / frame.std(ddof=0)
            np.testing.assert_allclose(model.preparation.transform(rows), expected)
            np.testing.assert_array_equal(model.predict(rows), model.labels_)
        np.testing.assert_allclose(model.original_centers_, frame.groupby(model.labels_).mean())

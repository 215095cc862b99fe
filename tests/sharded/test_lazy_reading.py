"""Files that are read in chunks give the rows, and the fits, of the in-memory reading."""

import errno
import tracemalloc
from contextlib import nullcontext

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr

from gpukmeans import PCA, InputError, KMeans, read
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import blocks
from gpukmeans.files.formats import parquet, registry
from gpukmeans.methods import Method, projected_points
from tests.agreement import same_fit
from tests.samples import blobs


@pytest.fixture(autouse=True)
def _small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 16)
    monkeypatch.setattr(parquet, "HEAD_ROWS", 120)


def table():
    frame = pd.DataFrame(blobs(240, 3, 3) * [1, 10, 100], columns=["a", "b", "c"])
    frame.insert(0, "step", range(240))
    frame.insert(0, "name", [f"n{row}" for row in range(240)])
    frame["count"], frame["label"] = np.arange(240) % 7, np.tile(["x", "y", "z"], 80)
    frame.loc[[5, 200], "a"] = frame.loc[150, ["a", "b", "c"]] = np.nan
    return frame


def save(frame, tmp_path):
    frame.to_parquet("whole.parquet")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for number, rows in (2, slice(100)), (9, slice(0)), (10, slice(100, None)):
        frame[rows].to_parquet(f"parts/part.{number}.parquet", index=False)


def same_reading(lazy, whole):
    assert isinstance(lazy.X, da.Array)
    np.testing.assert_array_equal(lazy.X, whole.X)
    np.testing.assert_array_equal(lazy.y, whole.y)
    np.testing.assert_array_equal(lazy.kept, whole.kept)
    assert (lazy.columns, lazy.left_out) == (whole.columns, whole.left_out)
    assert lazy.notes[1:] == whole.notes[1:]
    assert lazy.identifiers.keys() == whole.identifiers.keys()
    for name, cells in lazy.identifiers.items():
        assert cells.compute().tolist() == whole.identifiers[name].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"missing": "drop", "exclude": "b", "n_samples": 210},
        {"columns": "c,a", "labels": "count"},
        {"labels": "y.npy"},
    ],
    ids=str,
)
def test_parquet_parts(options, tmp_path):
    save(table(), tmp_path)
    np.save("y.npy", np.arange(240) % 2)
    lazy, whole = read("parts", **options), read("whole.parquet", **options)
    same_reading(lazy, whole)
    ours, theirs = (Method().fit(each, 3, n_init=1, random_state=0).model for each in (lazy, whole))
    same_fit(ours, theirs)
    np.testing.assert_array_equal(ours.predict(lazy), theirs.labels_)


def test_lists_totals_and_a_large_file(tmp_path, monkeypatch):
    X = abs(blobs(240, 3, 3))
    frame = pd.DataFrame({"name": [f"n{row}" for row in range(240)], "vector": list(X)})
    frame.loc[240] = ["Total", X.sum(axis=0)]
    save(frame, tmp_path)
    whole = read("whole.parquet")
    formats = [
        row._replace(lazy_from_bytes=0) if row.lazy_from_bytes else row for row in registry.FORMATS
    ]
    monkeypatch.setattr(registry, "FORMATS", formats)
    same_reading(read("whole.parquet"), whole)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.arange(240) % 130, "numbers only the first rows"),
        (np.random.default_rng(0).permutation(240), "numbers the rows"),
        ([np.nan] * 200 + [0.5] * 40, "empty in the first rows"),
        (["1.5", "2.5"] * 120, "stores column .* as .*string"),
        ([0.5] * 239 + [np.inf], "infinity in row 240"),
    ],
)
def test_what_the_first_rows_cannot_settle_is_refused(cells, message, tmp_path):
    save(table().assign(odd=cells), tmp_path)
    with pytest.raises(InputError, match=message):
        read("parts")
    assert read("parts", exclude="odd").columns == ["a", "b", "c", "count"]


@pytest.mark.parametrize("options", [{"missing": "mean"}, {"missing": "drop", "columns": "3,1"}])
def test_zarr_and_npy(options):
    X = blobs(240, 3, 3).astype(np.float32)
    X[[7, 230], [0, 2]] = np.nan
    np.save("X.npy", X)
    zarr.create_group("X.zarr").create_array("rows", data=X, chunks=(50, 2))
    for lazy in read("X.zarr", **options), read("X.npy", lazy=True, **options):
        same_reading(lazy, read("X.npy", **options))
    with pytest.raises(InputError, match="NaN at row 7, column 0"):
        read("X.zarr")
    with pytest.raises(InputError, match=r"holds .*rows.*with variable"):
        read("X.zarr", variable="other")


def test_images_in_zarr_get_their_features():
    images = np.random.default_rng(0).integers(0, 255, (40, 8, 8), np.uint8)
    zarr.create_array("images.zarr", data=images, chunks=(20, 8, 8))
    found = Preparation(features="gradient").fit_transform(read("images.zarr"))
    np.testing.assert_array_equal(found, Preparation(features="gradient").fit_transform(images))


@pytest.mark.parametrize("codec", ["auto", zarr.codecs.GzipCodec()], ids=["zstd", "gzip"])
def test_a_damaged_chunk_is_named(tmp_path, codec):
    zarr.create_array("X.zarr", data=blobs(240, 3, 3), chunks=(50, 3), compressors=codec)
    chunk = tmp_path / "X.zarr/c/3/0"
    chunk.write_bytes(chunk.read_bytes()[:100])
    with pytest.raises(InputError, match=r"X\.zarr .*a chunk cannot be read"):
        read("X.zarr")


def test_a_saved_model_fills_an_arrays_gaps_only_if_asked():
    model = Prepared(KMeans(2)).fit(np.array([[0, 0], [2, 2.0]]))
    np.save("X.npy", [[0, 1], [5, np.nan]])
    with pytest.raises(InputError, match="NaN at row 1, column 1"):
        model.read("X.npy")
    assert model.preparation.transform(model.read("X.npy", missing="mean"))[1].tolist() == [5, 1]


def test_what_is_made_from_a_large_map_stays_on_disk(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 1 << 12)
    monkeypatch.setattr(blocks, "MOST_BYTES_IN_MEMORY", 1000)
    X = blobs(40_000, 16, 3)
    X[9, 9] = np.nan
    np.save("X.npy", X)
    tracemalloc.start()
    rows = Preparation(standardize=True).fit_transform(read("X.npy", missing="mean"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8
    np.testing.assert_array_equal(rows, Preparation(standardize=True).fit_transform(X))
    model = PCA(2).fit(rows)
    np.testing.assert_allclose(projected_points(model, rows), model.transform(rows), atol=1e-12)
    np.testing.assert_array_equal(blocks.gathered(da.from_array(X, (300, 16))), X)


def test_a_full_temporary_folder_gets_a_message(monkeypatch):
    class Full:
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(blocks, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: nullcontext(Full()))
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        blocks.gathered(da.ones((4, 2)))

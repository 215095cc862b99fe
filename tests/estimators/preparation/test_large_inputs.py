"""Rows that are read in pieces are prepared as those in memory are."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from gpukmeans import Preparation, files, read
from gpukmeans.files import blocks
from gpukmeans.files.formats import parquet


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 256)
    monkeypatch.setattr(parquet, "HEAD_ROWS", 120)
    monkeypatch.setattr(parquet, "_PARTITION_CELLS", 1000)


def test_lazy_parquet(customers, rng):
    customers = customers.assign(lat=rng.normal(50, 1, 300), lon=rng.normal(8, 1, 300))
    customers = customers.assign(n=rng.integers(3, size=300))
    customers.loc[250:, "plan"], customers.loc[200, "joined"] = "late", None
    customers.to_parquet("t.parquet", row_group_size=70)
    lazy, whole = (read("t.parquet", categories=True, weights="n", lazy=z) for z in (True, False))
    rows = Preparation(log="spend").fit_transform(lazy)
    assert isinstance(rows, da.Array)
    np.testing.assert_array_equal(rows, Preparation(log="spend").fit_transform(whole))

    labels = np.arange(300) % 3
    files.write_together([("out.parquet", files.labels_writer("out.parquet", labels, lazy))])
    expected = pd.read_parquet("t.parquet").assign(cluster=labels)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


def test_a_dask_frame(customers):
    customers.loc[250:, "plan"], customers.loc[200, "age"] = "late", None
    lazy = dd.from_pandas(customers, 4)
    lazy, whole = (each[(each["id"] < 75) | (each["id"] >= 150)] for each in (lazy, customers))
    preparation = Preparation(log="spend")
    expected = preparation.fit_transform(read(whole, categories=True))
    for rows in preparation.transform(lazy), preparation.fit_transform(read(lazy, categories=True)):
        assert isinstance(rows, da.Array)
        np.testing.assert_array_equal(rows, expected)
    assert read(lazy).table(["id"])["id"].to_pylist() == whole["id"].tolist()
    assert Preparation().fit_transform(lazy).shape == (225, 3)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_mapped_array(rng, lazy):
    X = np.c_[rng.integers(1, 999, (300, 2)), rng.random(300)]
    np.save("X.npy", X)
    data = read("X.npy", weights=3, lazy=lazy)
    np.testing.assert_array_equal(data.weights, X[:, 2])
    rows = Preparation(log="2").fit_transform(data)
    np.testing.assert_allclose(rows, np.c_[X[:, 0], np.log1p(X[:, 1])])

"""Columns of vectors, and frames whose columns are not NumPy's."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from gpukmeans import InputError, KMeans
from gpukmeans.inputs.arrays import as_rows
from tests.samples import blobs

X = blobs(30, 4, 2).astype(np.float32)
FIXED = pa.FixedSizeListArray.from_arrays(X.ravel(), 4)
COLUMNS = {
    "series": pd.Series(list(X), index=range(5, 35)),
    "frame": pd.DataFrame({"vector": list(X)}),
    "beside a number": pd.DataFrame({"vector": list(X[:, :3]), "last": X[:, 3]}),
    "lists": pd.Series(X.tolist()),
    "pandas with arrow": pd.Series(FIXED, dtype=pd.ArrowDtype(FIXED.type)),
    "arrow lists": pa.array(list(X)),
    "arrow chunks": pa.chunked_array([FIXED[:7], FIXED[7:]]),
    "arrow table": pa.table({"vector": FIXED}),
    "arrow tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(X),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_vectors_is_the_features(name):
    rows = as_rows(COLUMNS[name])
    np.testing.assert_array_equal(rows, X)
    assert rows.dtype == (np.float64 if name in ("lists", "beside a number") else np.float32)
    model = KMeans(2).fit(COLUMNS[name])
    assert (model.predict(COLUMNS[name]) == model.predict(X)).all()


def test_arrow_vectors_are_read_in_place():
    rows = as_rows(FIXED[3:])
    assert np.shares_memory(rows, X)
    assert (rows == X[3:]).all()


@pytest.mark.parametrize(("row", "cell"), [(0, None), (2, np.nan), (2, [1.0])])
def test_a_missing_or_short_vector_is_named(row, cell):
    cells = list(X)
    cells[row] = cell
    with pytest.raises(InputError, match=f"Row {row} of X"):
        as_rows(pd.Series(cells))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", None])
def test_a_dask_frame_of_nullable_arrow_or_bool_columns(backend):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.arange(30), "c": X[:, 1] > 0})
    expected = frame.to_numpy(float)
    if backend:
        frame = frame.convert_dtypes(dtype_backend=backend)
    np.testing.assert_array_equal(as_rows(dd.from_pandas(frame, 3), lazy=True).compute(), expected)
    frame.loc[17, "a"] = None
    with pytest.raises(InputError, match="NaN at row 17"):
        KMeans(2).fit(dd.from_pandas(frame, 3))

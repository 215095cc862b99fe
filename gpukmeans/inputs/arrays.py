"""From whatever holds the numbers to an array, copied only where there is no other way."""

import sys
from typing import Any

import numpy as np

from gpukmeans.backends import cuda
from gpukmeans.core.arrays import Array, is_dask, is_sparse, namespace, to_host
from gpukmeans.core.real_arrays import check_real, is_narrow_tensor, real_array
from gpukmeans.errors import InputError, InputTypeError, Parameter

_DLPACK_GPUS = (2, 13)  # Device memory and managed memory.


def as_rows(data: Any, name: str = "X", lazy: bool = False) -> Array:
    """A NumPy or CuPy array of real numbers, or a CSR matrix, with at least one row and column.

    With ``lazy``, a Dask array stays one.
    """
    if is_sparse(data):
        rows = data
    else:
        rows = _as_dask(data, name) if lazy and _is_dask_table(data) else as_numbers(data, name)
    if rows.ndim != 2:
        cure = (
            f"{name}.reshape(len({name}), -1), which makes a row of each item"
            if rows.ndim > 2
            else f"{name}.reshape(-1, 1) for one feature, or {name}.reshape(1, -1) for one row"
        )
        raise InputError(
            Parameter(name),
            f" must be a table of rows and columns, but its shape is {rows.shape}. "
            f"Reshape your data with {cure}.",
        )
    for count, what in zip(rows.shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise InputError(
                Parameter(name),
                f" has 0 {what} (shape={rows.shape}) while a minimum of 1 is required. "
                "Check that the data was loaded.",
            )
    return _as_csr(rows, name) if is_sparse(rows) else rows


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Float64 weights of our own, or ``None`` if all are 1."""
    if sample_weight is None:
        return None
    weights = to_host(as_numbers(sample_weight, "sample_weight")).astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            Parameter("sample_weight"),
            f" has shape {weights.shape}. Give one weight for each of the {n_rows:,} rows.",
        )
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        row = usable.argmin()
        raise InputError(
            Parameter("sample_weight"),
            f"[{row}] is {weights[row]}. Weights must be finite and not negative.",
        )
    if not weights.any():
        raise InputError(
            "Every weight in ",
            Parameter("sample_weight"),
            " is zero. Give some row a positive weight.",
        )
    return None if (weights == 1).all() else weights


def output_dtype(rows: Array) -> type:
    """That of the distances and projections of some rows."""
    return np.float32 if rows.dtype.name in ("float32", "bfloat16") else np.float64


def count_weighted(rows: Array, weights: np.ndarray | None) -> int:
    """The number of rows whose weight is above zero."""
    return rows.shape[0] if weights is None else int(np.count_nonzero(weights))


def column_names(data: Any) -> np.ndarray | None:
    """A data frame's column names, if all are strings."""
    names = list(getattr(data, "column_names", None) or getattr(data, "columns", ()))
    named = names and all(isinstance(name, str) for name in names)
    return np.array(names, object) if named else None


def as_numbers(data: Any, name: str) -> Array:
    """A NumPy or CuPy array of real numbers, of any shape. Tensors are read in place."""
    if is_dask(data):
        data = data.compute()
    if isinstance(data, list | tuple) and data and is_narrow_tensor(data[0]):
        data = sys.modules["torch"].stack(data)
    if getattr(data, "requires_grad", False) is True:
        data = data.detach()
    on_gpu = hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in _DLPACK_GPUS
    if namespace(data) is np and (on_gpu or hasattr(data, "__cuda_array_interface__")):
        data = cuda.adopt(data.bfloat16() if is_narrow_tensor(data) else data)
    try:
        return real_array(_with_plain_columns(data), name)
    except InputTypeError:
        for column in () if (names := column_names(data)) is None else names:
            _check_column(data[column], column, name)
        raise


def _check_column(cells: Any, column: str, name: str) -> None:
    """Only the first cell is tried, since a stray word further down is best told by its place."""
    try:
        real_array(np.asarray(cells)[:1], name)
    except InputTypeError as error:
        raise InputTypeError(
            f"Column {column!r:.60} of ",
            Parameter(name),
            " does not hold numbers. Leave it out, or prepare the table: choose_k and "
            "Prepared(model) take read(frame), or read(frame, categories=True) to use its text.",
        ) from error


def _with_plain_columns(data: Any) -> Any:
    """NumPy would turn a frame with nullable, Arrow or bool columns into Python objects."""
    if not (hasattr(data, "iloc") and data.ndim == 2):
        return data
    dtypes = set(data.dtypes)
    are_plain = all(isinstance(each, np.dtype) and each.kind != "b" for each in dtypes)
    if are_plain or dtypes == {np.dtype(bool)} or any(each.kind not in "buif" for each in dtypes):
        return data
    return data.astype(np.float64)


def _is_dask_table(data: Any) -> bool:
    return is_dask(data) or hasattr(data, "to_dask_array")


def _as_dask(data: Any, name: str) -> Any:
    array = data if is_dask(data) else _with_plain_columns(data).to_dask_array()
    check_real(array.dtype, name)
    if not isinstance(array._meta, namespace(array._meta).ndarray):
        raise InputTypeError(
            "The blocks of ", Parameter(name), " must be NumPy or CuPy arrays. Convert them."
        )
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()  # It works in place.
    return array.astype(real_array(np.empty(0, array.dtype), name).dtype)


def _as_csr(matrix: Any, name: str) -> Any:
    check_real(matrix.dtype, name)
    rows = sys.modules["scipy.sparse"].csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows

"""From whatever holds the numbers to an array, copied only where there is no other way."""

import sys
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, namespace, to_host
from gpukmeans.errors import InputError, InputTypeError

_DLPACK_GPUS = (2, 13)  # Device memory and managed memory.


def as_rows(data: Any, name: str = "X", lazy: bool = False) -> Array:
    """A NumPy or CuPy array of real numbers, or a CSR matrix, with at least one row and column.

    With ``lazy``, a Dask array stays one.
    """
    if type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind in "fiu":
        return data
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
            f"{name} must be a table of rows and columns, but its shape is {rows.shape}. "
            f"Reshape your data with {cure}."
        )
    for count, what in zip(rows.shape, ("sample(s)", "feature(s)"), strict=True):
        if count == 0:
            raise InputError(
                f"{name} has 0 {what} (shape={rows.shape}) while a minimum of 1 is required. "
                "Check that the data was loaded."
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
            f"sample_weight has shape {weights.shape}. Give one weight for each of the "
            f"{n_rows:,} rows."
        )
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        row = usable.argmin()
        raise InputError(
            f"sample_weight[{row}] is {weights[row]}. Weights must be finite and not negative."
        )
    if not weights.any():
        raise InputError("Every weight in sample_weight is zero. Give some row a positive weight.")
    return None if (weights == 1).all() else weights


def count_held(rows: Array, weights: np.ndarray | None) -> int:
    """The rows that have any weight."""
    return rows.shape[0] if weights is None else int(np.count_nonzero(weights))


def column_names(data: Any) -> np.ndarray | None:
    """A data frame's column names, if all are strings."""
    names = list(getattr(data, "column_names", None) or getattr(data, "columns", ()))
    named = names and all(isinstance(name, str) for name in names)
    return np.array(names, object) if named else None


def is_sparse(data: Any) -> bool:
    # Whoever holds a sparse matrix has imported SciPy, and nobody else should wait for it.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def as_numbers(data: Any, name: str) -> Array:
    array = _as_array(data, name)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    _check_real(array.dtype, name)
    return array


def _is_dask_table(data: Any) -> bool:
    return is_dask(data) or hasattr(data, "to_dask_array")


def _as_dask(data: Any, name: str) -> Any:
    array = data if is_dask(data) else data.to_dask_array()
    _check_real(array.dtype, name)
    if not isinstance(array._meta, namespace(array._meta).ndarray):
        raise InputTypeError(f"The blocks of {name} must be NumPy or CuPy arrays. Convert them.")
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()  # It works in place.
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def _as_array(data: Any, name: str) -> Array:
    if is_dask(data):
        return _as_array(data.compute(), name)
    if type(data) is np.ndarray or namespace(data) is not np:
        return data
    if hasattr(data, "mask") and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise InputError(f"{name} has masked cells. Fill them, or drop their rows.")
    if getattr(data, "requires_grad", False) is True:
        data = data.detach()
    on_gpu = hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in _DLPACK_GPUS
    if on_gpu or hasattr(data, "__cuda_array_interface__"):
        from gpukmeans.backends.cuda import adopt

        return adopt(data)
    try:
        only_dlpack = hasattr(data, "__dlpack__") and not hasattr(data, "__array__")
        return np.from_dlpack(data) if only_dlpack else np.asarray(data)
    except ValueError as error:
        raise InputError(f"{name} is not a table: make its rows one length. ({error})") from error


def _check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise InputError(
            f"Complex data not supported: give the real and imaginary parts of {name} as columns."
        )
    if dtype.kind not in "buif":
        raise InputTypeError(f"{name} holds {dtype} values. Convert them to numbers first.")


def _from_objects(array: np.ndarray, name: str) -> np.ndarray:
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        for place, value in np.ndenumerate(array):
            try:
                float(value)
            except (OverflowError, TypeError, ValueError):
                raise InputTypeError(
                    f"{name}{list(place)} is {value!r:.60}, which is not a number ({error!s:.200})."
                    " Mend the cell, or leave out its column."
                ) from error
        raise


def _as_csr(matrix: Any, name: str) -> Any:
    _check_real(matrix.dtype, name)
    rows = sys.modules["scipy.sparse"].csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows

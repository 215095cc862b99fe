"""From anything array-like to an array of real numbers, or an error that says why not."""

import sys
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_bfloat16, namespace
from gpukmeans.errors import InputError, InputTypeError, Parameter


def real_array(data: Any, name: str) -> Array:
    array = data if type(data) is np.ndarray or namespace(data) is not np else _as_numpy(data, name)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    check_real(array.dtype, name)
    if _is_float8(array.dtype):  # bfloat16 holds each of them exactly.
        return array.astype("bfloat16")
    return array


def is_narrow_tensor(data: Any) -> bool:
    """Whether it is a torch tensor of a type that NumPy lacks."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(data, torch.Tensor):
        return False
    return str(data.dtype).startswith(("torch.bfloat16", "torch.float8"))


def _is_float8(dtype: np.dtype) -> bool:
    return dtype.type.__name__.startswith("float8")


def _as_numpy(data: Any, name: str) -> np.ndarray:
    if hasattr(data, "mask") and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise InputError(Parameter(name), " has masked cells. Fill them, or drop their rows.")
    if is_narrow_tensor(data):
        import ml_dtypes

        bits = data.view(getattr(sys.modules["torch"], f"int{8 * data.itemsize}")).numpy()
        return bits.view(getattr(ml_dtypes, str(data.dtype).removeprefix("torch.")))
    if (table := _from_arrow_vectors(data)) is not None:
        return table
    try:
        only_dlpack = hasattr(data, "__dlpack__") and not hasattr(data, "__array__")
        return np.from_dlpack(data) if only_dlpack else np.asarray(data)
    except ValueError as error:
        raise InputError(
            Parameter(name), f" is not a table: make its rows one length. ({error})"
        ) from error


def _from_arrow_vectors(column: Any) -> np.ndarray | None:
    """An Arrow column of whole vectors of one size, in place if it is in one piece."""
    arrow = sys.modules.get("pyarrow")
    if arrow is None or not isinstance(column, arrow.Array | arrow.ChunkedArray):
        return None
    if not arrow.types.is_fixed_size_list(column.type) or column.null_count:
        return None
    from pyarrow.compute import list_flatten

    return np.asarray(list_flatten(column)).reshape(len(column), column.type.list_size)


def check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise InputError(
            "Complex data not supported: give the real and imaginary parts of ",
            Parameter(name),
            " as columns.",
        )
    if dtype.kind not in "buif" and not (is_bfloat16(dtype) or _is_float8(dtype)):
        raise InputTypeError(
            Parameter(name), f" holds {dtype} values. Convert them to numbers first."
        )


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def _stacked(column: np.ndarray, name: str) -> np.ndarray:
    """A column with a vector or a number in each cell, as a table."""
    if (first := next(filter(_is_vector, column), None)) is None:
        return _from_objects(column, name)[:, None]
    for row, cell in enumerate(column):
        if not _is_vector(cell) or len(cell) != len(first):
            raise InputError(
                f"Row {row} of ",
                Parameter(name),
                f" (counting from 0) has no vector of {len(first)} numbers, as others have. "
                "Mend it, or leave it out.",
            )
    return real_array(column.tolist(), name)


def _from_objects(array: np.ndarray, name: str) -> np.ndarray:
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        if array.ndim in (1, 2) and any(map(_is_vector, array.flat)):
            tables = [_stacked(column, name) for column in array.reshape(len(array), -1).T]
            return tables[0] if len(tables) == 1 else np.hstack(tables)
        for place, value in np.ndenumerate(array):
            try:
                float(value)
            except (OverflowError, TypeError, ValueError):
                raise InputTypeError(
                    Parameter(name),
                    f"{list(place)} is {value!r:.60}, which is not a number ({error!s:.200})."
                    " Mend the cell, or leave out its column.",
                ) from error
        raise

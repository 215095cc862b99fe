"""From anything array-like to an array of real numbers, or an error that says why not."""

from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, namespace
from gpukmeans.errors import InputError, InputTypeError, Parameter


def real_array(data: Any, name: str) -> Array:
    array = data if type(data) is np.ndarray or namespace(data) is not np else _as_numpy(data, name)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    check_real(array.dtype, name)
    return array


def _as_numpy(data: Any, name: str) -> np.ndarray:
    if hasattr(data, "mask") and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise InputError(Parameter(name), " has masked cells. Fill them, or drop their rows.")
    try:
        only_dlpack = hasattr(data, "__dlpack__") and not hasattr(data, "__array__")
        return np.from_dlpack(data) if only_dlpack else np.asarray(data)
    except ValueError as error:
        raise InputError(
            Parameter(name), f" is not a table: make its rows one length. ({error})"
        ) from error


def check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind == "c":
        raise InputError(
            "Complex data not supported: give the real and imaginary parts of ",
            Parameter(name),
            " as columns.",
        )
    if dtype.kind not in "buif":
        raise InputTypeError(
            Parameter(name), f" holds {dtype} values. Convert them to numbers first."
        )


def _from_objects(array: np.ndarray, name: str) -> np.ndarray:
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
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

"""What it takes for one piece of array code to run on NumPy and on CuPy."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""

Namespace: TypeAlias = Any
"""The module ``numpy`` or the module ``cupy``."""


def namespace(array: object) -> Namespace:
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def is_dask(array: object) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(array, dask.Array)


def is_sparse(data: Any) -> bool:
    # Whoever holds a sparse matrix has imported SciPy, and nobody else should wait for it.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def is_bfloat16(dtype: np.dtype) -> bool:
    """It comes from ml_dtypes. NumPy computes with it, but does not count it among the floats."""
    return dtype.type.__name__ == "bfloat16"


def to_host(array: Array) -> np.ndarray:
    if is_dask(array):
        return to_host(array.compute())
    return array if namespace(array) is np else array.get()


def to_namespace(xp: Namespace, array: Array) -> Array:
    return to_host(array) if xp is np else xp.asarray(array)


def on_card_of(array: Array) -> AbstractContextManager[Any]:
    """Make the GPU that holds an array, if one does, the current one."""
    return nullcontext() if namespace(array) is np else array.device


def slices(length: int, size: int) -> Iterator[slice]:
    """Cover ``range(length)`` in order, with at most ``size`` items in each slice."""
    size = max(size, 1)
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def pairwise_row_sums(values: Array) -> Array:
    """Sum each row in one fixed order. ``sum`` leaves the order to the array library."""
    while (width := values.shape[1]) > 1:
        half = (width + 1) // 2
        folded = values[:, :half].copy()
        folded[:, : width - half] += values[:, half:]
        values = folded
    return values[:, 0]

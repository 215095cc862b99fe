"""Arrays as the kernels take them."""

from typing import TypeAlias

import numpy as np

from gpukmeans.core.arrays import is_bfloat16

KernelData: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, their scales and their weights."""

ABSENT = np.empty(0)
"""Stands for weights or scales that are all 1. With ``None``, Numba would compile twice."""

# Numba has no float16 or bfloat16, so such cells reach it as records of 16 bits.
_HALF = np.dtype([("bits", np.uint16)], align=True)
_BFLOAT = np.dtype([("high_bits", np.uint16)], align=True)
_USUAL_TYPES = tuple(map(np.dtype, (np.uint8, np.float32, np.float64)))
_SMALL_CELLS = 1 << 19


def for_kernels(rows: np.ndarray, convert: bool = False) -> np.ndarray:
    """``rows`` as the kernels take them: in place, unless they are few or Numba cannot read them.

    Each type and layout costs seconds of compilation once, which only large input repays.
    """
    if rows.dtype in _USUAL_TYPES and rows.flags.c_contiguous and rows.flags.aligned:
        view = rows.view()
    else:
        view = _from_unusual(rows, convert or rows.size <= _SMALL_CELLS)
    view.setflags(write=False)  # Writable rows would be a type of their own.
    return view


def _from_unusual(rows: np.ndarray, convert: bool) -> np.ndarray:
    readable = rows.dtype.isnative and rows.dtype.itemsize <= 8 and rows.flags.aligned
    if convert or not readable:
        usual = next((t for t in _USUAL_TYPES if np.can_cast(rows.dtype, t)), np.float64)
        rows = np.require(rows, usual, ["C", "ALIGNED"])
    if is_bfloat16(rows.dtype):
        return rows.view(_BFLOAT)
    return rows.view(_HALF if rows.dtype == np.float16 else rows.dtype)


def fits_float32(rows: np.ndarray) -> bool:
    """Whether float32 holds each cell of ``for_kernels`` rows exactly."""
    return rows.dtype in (_HALF, _BFLOAT) or np.can_cast(rows.dtype, np.float32)


def lies_by_columns(rows: np.ndarray) -> bool:
    """Whether the array is column-major, or nearer to that than to row-major."""
    return abs(rows.strides[0]) < abs(rows.strides[1])


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple

"""Medians of rows that are not all in one place.

Medians do not add, but counts do. So a median is found a byte at a time, first byte first: each
pass counts the next byte of the values that agree with the median so far.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import is_bfloat16, slices
from gpukmeans.core.sums import join

_MOST_COUNTS = 1 << 21


class Keys(NamedTuple):
    """How to turn a type's bits into unsigned integers that sort as its values do."""

    dtype: np.dtype
    flip: int
    flip_if_negative: int

    @classmethod
    def of(cls, dtype: np.dtype) -> "Keys":
        dtype = dtype if dtype.isnative and dtype.itemsize <= 8 else np.dtype(np.float64)
        dtype = np.dtype(np.float32) if is_bfloat16(dtype) else dtype
        sign = 0 if dtype.kind == "u" else 1 << (8 * dtype.itemsize - 1)
        return cls(dtype, sign, 2 * sign - 1 if dtype.kind == "f" else sign)

    @property
    def bits(self) -> np.dtype:
        return np.dtype(f"u{self.dtype.itemsize}")

    def values(self, keys: np.ndarray) -> np.ndarray:
        flips = np.where(keys >= self.flip, np.uint64(self.flip), np.uint64(self.flip_if_negative))
        return (keys ^ flips).astype(self.bits).view(self.dtype).astype(np.float64)


class Question(NamedTuple):
    """Asks for the weight at each value of one byte, of shape (limbs, 2, k, columns, 256)."""

    keys: Keys
    columns: slice
    shift: int
    """The bits that lie below the byte."""
    prefixes: np.ndarray
    """What must lie above it, for the lower and the upper middle value. Shape (2, k, columns)."""


def medians_by_radix(
    count: Callable[[Question], np.ndarray], dtype: np.dtype, k: int, n_columns: int
) -> np.ndarray:
    keys, medians = Keys.of(dtype), np.empty((k, n_columns))
    for columns in slices(n_columns, _MOST_COUNTS // (2 * 256 * k)):
        prefixes = np.zeros((2, k, columns.stop - columns.start), np.uint64)
        excess = None  # Twice the weight below each prefix, less the cluster's whole weight.
        for shift in range(8 * keys.bits.itemsize - 8, -1, -8):
            counts = count(Question(keys, columns, shift, prefixes))
            if excess is None:
                excess = -counts.sum(axis=-1, keepdims=True)
                occupied = join(excess)[0, :, :, 0] < 0
            running = excess + 2 * counts.cumsum(axis=-1)
            lower, upper = join(running)
            found = np.stack([(lower >= 0).argmax(axis=-1), (upper > 0).argmax(axis=-1)])
            excess = np.take_along_axis(running - 2 * counts, found[None, ..., None], axis=-1)
            prefixes = prefixes << np.uint64(8) | found.astype(np.uint64)
        low, high = keys.values(np.where(occupied, prefixes, np.uint64(keys.flip)))
        medians[:, columns] = (low + high) / 2
    return medians

"""Medians by radix selection, for all clusters and columns at once.

Medians do not add, but counts do. So a median is found a digit at a time, first digit first: each
pass counts the next digit of the values that agree with the median so far. The rows need not be in
one place, or in any order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, is_bfloat16, namespace, slices, to_host
from gpukmeans.core.sums import join

# Digits narrow to keep to the first number of counts. Past the second, columns go in slabs.
_USUAL_COUNTS, _MOST_COUNTS = 1 << 22, 1 << 24


class Keys(NamedTuple):
    """How to turn a type's bits into unsigned integers that sort as its values do."""

    dtype: np.dtype
    flip: int
    flip_if_negative: int

    @classmethod
    def of(cls, dtype: np.dtype) -> "Keys":
        dtype = dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.dtype(np.float64)
        sign = 0 if dtype.kind == "u" else 1 << (8 * dtype.itemsize - 1)
        is_float = dtype.kind == "f" or is_bfloat16(dtype)
        return cls(dtype, sign, 2 * sign - 1 if is_float else sign)

    @property
    def bits(self) -> np.dtype:
        return np.dtype(f"u{self.dtype.itemsize}")

    def values(self, keys: np.ndarray) -> np.ndarray:
        flips = np.where(keys >= self.flip, np.uint64(self.flip), np.uint64(self.flip_if_negative))
        return (keys ^ flips).astype(self.bits).view(self.dtype).astype(np.float64)


class Question(NamedTuple):
    """Asks for the weight at each value of a digit, of shape (limbs, 2, k, columns, 2**width)."""

    keys: Keys
    columns: slice
    shift: int
    """The bits that lie below the digit."""
    width: int
    prefixes: Array
    """What must lie above it, for the lower and the upper middle value. Shape (2, k, columns)."""


def medians_by_radix(
    count: Callable[[Question], Array],
    dtype: np.dtype,
    shape: tuple[int, int],
    xp: Namespace = np,
    widths: tuple[int, int] = (2, 8),
    most_counts: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """On the host, the medians of that shape (k, d), and which clusters hold any weight.

    ``widths`` are the fewest and the most bits in a digit.
    """
    keys, (k, n_columns), medians = Keys.of(dtype), shape, np.empty(shape)
    width = (_USUAL_COUNTS // (2 * k * n_columns)).bit_length() - 1
    width = max(widths[0], min(width, widths[1]))
    for columns in slices(n_columns, (most_counts or _MOST_COUNTS) // (2 * k << width)):
        prefixes = xp.zeros((2, k, columns.stop - columns.start), np.uint64)
        found, occupied = map(to_host, _select(count, keys, columns, width, prefixes))
        low, high = keys.values(np.where(occupied, found, np.uint64(keys.flip)))
        medians[:, columns] = (low + high) / 2
    return medians, occupied[:, 0]


def _select(
    count: Callable[[Question], Array], keys: Keys, columns: slice, widest: int, prefixes: Array
) -> tuple[Array, Array]:
    """The keys of both middle values, and which clusters hold any weight, of shape (k, 1)."""
    xp, shift, excess = namespace(prefixes), 8 * keys.bits.itemsize, None
    for n_digits in range(-(-shift // widest), 0, -1):
        width = -(-shift // n_digits)
        shift -= width
        counts = count(Question(keys, columns, shift, width, prefixes))
        if excess is None:  # Twice the weight below each prefix, less the cluster's whole weight.
            excess = -counts.sum(axis=-1, keepdims=True)
            occupied = join(excess)[0, :, :1, 0] < 0
        lower, upper = join(excess + 2 * counts.cumsum(axis=-1))
        are_below = xp.stack([lower < 0, upper <= 0])
        excess = excess + 2 * (counts * are_below).sum(axis=-1, keepdims=True)
        prefixes = prefixes << np.uint64(width) | are_below.sum(axis=-1, dtype=np.uint64)
    return prefixes, occupied

"""Medians by radix selection, for all clusters and columns at once.

Medians do not add, but counts do. So a median is found a digit at a time, first digit first: each
pass counts the next digit of the values that agree with the median so far. The rows need not be in
one place, or in any order.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, is_bfloat16, to_host
from gpukmeans.core.sums import join

# Digits are as wide as a table of this many counts allows, but no narrower than two bits.
_MOST_COUNTS, _NARROWEST = 1 << 22, 2


class Keys(NamedTuple):
    """How to turn a type's bits into unsigned integers that sort as its values do."""

    dtype: np.dtype
    flip: int
    flip_if_negative: int

    @classmethod
    def of(cls, dtype: np.dtype) -> "Keys":
        dtype = dtype if dtype.isnative and dtype.itemsize <= 8 else np.dtype(np.float64)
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
    """Asks for the weight at each value of one digit, of shape (limbs, 2, k, d, 2**width)."""

    keys: Keys
    shift: int
    """The bits that lie below the digit."""
    width: int
    prefixes: Array
    """What must lie above it, for the lower and the upper middle value. Shape (2, k, d)."""


def medians_by_radix(
    count: Callable[[Question], Array],
    dtype: np.dtype,
    shape: tuple[int, int],
    xp: Namespace = np,
    widest: int = 8,
) -> tuple[np.ndarray, np.ndarray]:
    """On the host, the medians of that shape (k, d), and which clusters hold any weight."""
    keys, prefixes = Keys.of(dtype), xp.zeros((2, *shape), np.uint64)
    widest = max(min((_MOST_COUNTS // prefixes.size).bit_length() - 1, widest), _NARROWEST)
    shift, excess = 8 * keys.bits.itemsize, None
    for n_digits in range(-(-shift // widest), 0, -1):
        width = -(-shift // n_digits)
        shift -= width
        counts = count(Question(keys, shift, width, prefixes))
        if excess is None:  # Twice the weight below each prefix, less the cluster's whole weight.
            excess = -counts.sum(axis=-1, keepdims=True)
            occupied = join(excess)[0, :, :1, 0] < 0
        lower, upper = join(excess + 2 * counts.cumsum(axis=-1))
        are_below = xp.stack([lower < 0, upper <= 0])
        excess = excess + 2 * (counts * are_below).sum(axis=-1, keepdims=True)
        prefixes = prefixes << np.uint64(width) | are_below.sum(axis=-1, dtype=np.uint64)
    occupied = to_host(occupied)
    low, high = keys.values(np.where(occupied, to_host(prefixes), np.uint64(keys.flip)))
    return (low + high) / 2, occupied[:, 0]

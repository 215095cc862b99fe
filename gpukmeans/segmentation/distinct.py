"""An image's distinct values, which are far fewer than its pixels."""

from typing import NamedTuple

import numpy as np

_LARGEST_TABLE = 1 << 24
_ENTRIES_PER_PIXEL = 16
_LARGEST_KEY = 1 << 63


class Distinct(NamedTuple):
    values: np.ndarray
    """Of shape (m, channels), in ascending order."""
    counts: np.ndarray
    places: np.ndarray
    """For each pixel, its row of ``values``."""


def distinct(pixels: np.ndarray) -> Distinct:
    """``np.unique(pixels, axis=0)``, but many times faster: each row becomes one integer."""
    keys, span = _as_keys(pixels[:, 0])
    for channel in pixels.T[1:]:
        digits, base = _as_keys(channel)
        if span * base >= _LARGEST_KEY:
            keys, span = _ranks(keys)
        span *= base
        keys = np.multiply(keys, base, dtype=np.int64)
        keys += digits
    if span <= min(_LARGEST_TABLE, _ENTRIES_PER_PIXEL * len(keys)):
        places, count = _ranks_by_table(keys, span)
    elif span << len(keys).bit_length() < _LARGEST_KEY:
        places, count = _ranks_by_sorting(keys)
    else:
        places, count = _ranks(keys)
    examples = np.empty(count, np.int32)
    examples[places] = np.arange(len(places), dtype=np.int32)
    return Distinct(pixels.take(examples, axis=0), np.bincount(places), places)


def _as_keys(channel: np.ndarray) -> tuple[np.ndarray, int]:
    """Integers in the order of the values, and a bound on them."""
    if channel.dtype in (np.uint8, np.uint16):
        return channel, 256**channel.itemsize
    return _ranks(channel)


def _ranks(keys: np.ndarray) -> tuple[np.ndarray, int]:
    found, ranks = np.unique(keys, return_inverse=True)
    return ranks, len(found)


def _ranks_by_sorting(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Each key carries its place in its low bits, since ``sort`` far outruns ``argsort``."""
    bits = len(keys).bit_length()
    packed = np.sort(np.left_shift(keys, bits, dtype=np.int64) | np.arange(len(keys)))
    ordered = packed >> bits
    steps = np.cumsum(np.diff(ordered, prepend=ordered[0]) > 0)
    ranks = np.empty(len(keys), np.intp)
    ranks[packed & ((1 << bits) - 1)] = steps
    return ranks, int(steps[-1]) + 1


def _ranks_by_table(keys: np.ndarray, span: int) -> tuple[np.ndarray, int]:
    seen = np.zeros(span, bool)
    seen[keys] = True
    found = np.flatnonzero(seen)
    table = np.empty(span, np.int32)
    table[found] = np.arange(len(found))
    return table.take(keys).astype(np.intp), len(found)

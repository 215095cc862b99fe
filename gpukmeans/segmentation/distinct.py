"""An image's distinct values, which are far fewer than its pixels."""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.threads import for_each, gather, take_rows, thread_count
from gpukmeans.core.arrays import slices

_LARGEST_TABLE = 1 << 24
_ENTRIES_PER_PIXEL = 16
_LARGEST_KEY = 1 << 63
_TASK_PIXELS = 1 << 17


class Distinct(NamedTuple):
    values: np.ndarray
    """Of shape (m, channels), in ascending order."""
    counts: np.ndarray
    places: np.ndarray
    """For each pixel, its row of ``values``."""


def distinct(pixels: np.ndarray) -> Distinct:
    """``np.unique(pixels, axis=0)``, but many times faster: each row becomes one integer."""
    table_size = min(_LARGEST_TABLE, _ENTRIES_PER_PIXEL * len(pixels))
    if pixels.dtype in (np.uint8, np.uint16) and (span := 256 ** pixels[0].nbytes) <= table_size:
        return _by_table(pixels, span)
    keys, span = _as_keys(pixels[:, 0])
    for channel in pixels.T[1:]:
        digits, base = _as_keys(channel)
        if span * base >= _LARGEST_KEY:
            keys, span = _ranks(keys)
        span *= base
        keys = np.multiply(keys, base, dtype=np.int64)
        keys += digits
    if span <= table_size:
        _, counts, places = _by_table(keys[:, None], span)
        count = len(counts)
    elif span << len(keys).bit_length() < _LARGEST_KEY:
        places, count = _ranks_by_sorting(keys)
    else:
        places, count = _ranks(keys)
    examples = np.empty(count, np.int32)
    examples[places] = np.arange(len(places), dtype=np.int32)
    return Distinct(pixels.take(examples, axis=0), np.bincount(places), places)


def _by_table(pixels: np.ndarray, span: int) -> Distinct:
    """For pixels whose channels, side by side, make a whole number below ``span``."""
    keys, seen, bits = np.empty(len(pixels), np.int32), np.zeros(span, bool), 8 * pixels.itemsize

    def mark(part: slice) -> None:
        own = keys[part]
        own[:] = pixels[part, 0]
        for channel in pixels[part].T[1:]:
            own <<= bits
            own |= channel
        seen[own.astype(np.intp)] = True

    for_each(mark, slices(len(keys), _TASK_PIXELS))
    ranges = slices(span, 8 * _TASK_PIXELS)
    found = np.concatenate(gather(lambda part: part.start + np.flatnonzero(seen[part]), ranges))
    ranks, values = np.empty(span, np.int32), np.empty((len(found), pixels.shape[1]), pixels.dtype)

    def rank(part: slice) -> None:
        ranks[found[part]] = np.arange(part.start, part.stop, dtype=np.int32)
        for place, channel in enumerate(values[part].T[::-1]):
            channel[:] = found[part] >> bits * place  # The cast keeps the low bits.

    for_each(rank, slices(len(found), _TASK_PIXELS // 4))
    places = take_rows(ranks, keys)
    return Distinct(values, _counts(places, len(found)), places)


def _counts(places: np.ndarray, count: int) -> np.ndarray:
    """Each task has counts of its own, so each takes enough pixels to repay adding those."""
    length = max(min(-(-len(places) // thread_count()), 8 * _TASK_PIXELS), 2 * count, _TASK_PIXELS)
    parts = slices(len(places), length)
    total, *others = gather(lambda part: np.bincount(places[part], minlength=count), parts)

    def add(part: slice) -> None:
        for other in others:
            total[part] += other[part]

    for_each(add, slices(count, _TASK_PIXELS // 4))
    return total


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

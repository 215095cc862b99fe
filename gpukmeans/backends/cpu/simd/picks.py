"""Lists of row numbers, which are read a vector at a time, and so must be padded to whole ones.

Where a kernel takes such ``picks``, ``None`` stands for 0, 1, 2 and so on.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd.lowering import INT32, Value
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    address_in,
    converted,
    keep_rolled,
    lanes_differ,
    load,
    lowest_bit,
)

_LANE_NUMBERS = np.arange(2 * DOUBLES)


@inline
def first_bits(count: int) -> int:
    return -1 if count >= 64 else (1 << count) - 1


@inline
def list_bits(bits: int, first: int, stop: int, picks: np.ndarray, count: int) -> int:
    """Add ``first + i`` to ``count`` picks for each bit i, below ``stop``. Returns how many now."""
    bits &= first_bits(stop - first)
    if bits == -1:
        following = picks[count:]
        for i in range(min(64, stop - first)):  # With a fixed count, LLVM would use no vectors.
            following[i] = first + i
        return count + 64
    while bits:
        picks[np.uintp(count)] = first + lowest_bit(bits)
        count, bits = count + 1, bits & bits - 1
    return count


@inline
def pad(picks: np.ndarray, count: int) -> None:
    """Repeat the last of ``count`` picks to the end of any vector."""
    for i in range(count, count + 15 & -16):
        keep_rolled()
        picks[np.uintp(i)] = picks[np.uintp(count - 1)]


@inline
def are_adjacent(picks: np.ndarray, first: int, lanes: int) -> bool:
    steps = load(picks, first) - load(_LANE_NUMBERS, 0)
    differing = lanes_differ(steps, picks[np.uintp(first)])
    if lanes > DOUBLES:
        steps = load(picks, first + DOUBLES) - load(_LANE_NUMBERS, DOUBLES)
        differing |= lanes_differ(steps, picks[np.uintp(first)])
    return differing == 0


def picked_rows(context: Any, builder: Any, kind: Any, picks: Value, first: Value, n: int) -> list:
    places = [builder.add(first, first.type(i)) for i in range(n)]
    if kind == types.none:
        return places
    found = (builder.load(address_in(context, builder, kind, picks, place)) for place in places)
    return [context.cast(builder, row, kind.dtype, types.intp) for row in found]


@intrinsic
def scatter(typing: Any, cells: Any, picks: Any, first: Any, vector: Any) -> Any:
    """``cells[picks[first:]] = vector``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = converted(context, builder, values[3], vector.dtype, cells.dtype)
        rows = picked_rows(context, builder, picks, values[1], values[2], vector.lanes)
        for lane, row in enumerate(rows):
            value = builder.extract_element(lanes, INT32(lane))
            builder.store(value, address_in(context, builder, cells, values[0], row))

    return types.void(cells, picks, types.intp, vector), generate

"""Lists of row indices, which are read a vector at a time, and so must be padded to whole ones.

Where an intrinsic takes such ``indices``, ``None`` stands for 0, 1, 2 and so on.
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
    store,
)

_LANE_NUMBERS = np.arange(2 * DOUBLES)
_SET_BITS = (~np.arange(256)[:, None] >> np.arange(8) & 1).argsort(kind="stable")
"""For each byte, the places of its set bits, followed by the others."""
_FEW_BITS = 6


@inline
def low_bits(count: int) -> int:
    return -1 if count >= 64 else (1 << count) - 1


@inline
def append_set_bits(bits: int, first: int, stop: int, indices: np.ndarray, count: int) -> int:
    """Append ``first + i`` to ``count`` indices for each set bit i, if it is below ``stop``.

    Returns the new count. ``indices`` must have room for 64 more: some are written beyond the new
    count, since a loop of just the right length would end in a branch that cannot be predicted.
    """
    bits &= low_bits(stop - first)
    new_count = count + _count_bits(bits)
    if new_count - count > _FEW_BITS:
        for shift in range(0, 64, 8):
            byte = bits >> shift & 255
            store(indices, count, load(_SET_BITS, byte * 8) + (first + shift))
            count += _count_bits(byte)
    elif bits:
        for i in range(_FEW_BITS):
            indices[np.uintp(count + i)], bits = first + lowest_bit(bits), bits & bits - 1
    return new_count


@intrinsic
def _count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@inline
def pad_indices(indices: np.ndarray, count: int) -> None:
    """Repeat the last of ``count`` indices up to a multiple of 16."""
    for i in range(count, count + 15 & -16):
        keep_rolled()
        indices[np.uintp(i)] = indices[np.uintp(count - 1)]


@inline
def are_adjacent(indices: np.ndarray, first: int, lanes: int) -> bool:
    """Whether ``indices[first : first + lanes]`` count up by one."""
    steps = load(indices, first) - load(_LANE_NUMBERS, 0)
    differing = lanes_differ(steps, indices[np.uintp(first)])
    if lanes > DOUBLES:
        steps = load(indices, first + DOUBLES) - load(_LANE_NUMBERS, DOUBLES)
        differing |= lanes_differ(steps, indices[np.uintp(first)])
    return differing == 0


def indexed_rows(
    context: Any, builder: Any, kind: Any, indices: Value, first: Value, n: int
) -> list:
    """Emit the LLVM that loads ``indices[first : first + n]``."""
    offsets = [builder.add(first, first.type(i)) for i in range(n)]
    if kind == types.none:
        return offsets
    found = (
        builder.load(address_in(context, builder, kind, indices, offset)) for offset in offsets
    )
    return [context.cast(builder, row, kind.dtype, types.intp) for row in found]


@intrinsic
def scatter(typing: Any, cells: Any, indices: Any, first: Any, vector: Any) -> Any:
    """``cells[indices[first : first + lanes]] = vector``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = converted(context, builder, values[3], vector.dtype, cells.dtype)
        rows = indexed_rows(context, builder, indices, values[1], values[2], vector.lanes)
        for lane, row in enumerate(rows):
            value = builder.extract_element(lanes, INT32(lane))
            builder.store(value, address_in(context, builder, cells, values[0], row))

    return types.void(cells, indices, types.intp, vector), generate

"""Tiles in the form of dot products: a vector holds adjacent columns of one row.

So no lane is wasted however few the others are, but the lanes must be added together at the end.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.lowering import INT32, Value
from gpukmeans.backends.cpu.simd.prefetching import address_of, row_bytes
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import address_in, converted

DOT_ROWS = lowering.N_REGISTERS // 8
"""The rows in a tile. Their sums with up to five others fit the registers."""


def _dot_tile(add_term: Callable[..., Value]) -> Any:
    """Make a function ``(packed, others, indices, out, offset, cursors)`` that sums one tile.

    ``packed`` (DOT_ROWS, width) and ``others`` (any, width) are padded with zeros to whole vectors.
    For each c in the tuple ``indices``, the sum for ``packed[i]`` and ``others[c]`` goes to
    ``out[c, offset + i]``.

    Meanwhile it prefetches at the ``cursors`` of ``plan_prefetch``. Spread out so, the fetches hide
    behind the arithmetic.
    """

    def define(
        typing: Any, packed: Any, others: Any, indices: Any, out: Any, offset: Any, cursors: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            ours, theirs = (Table(context, builder, packed, each) for each in values[:2])
            index, lanes = ours.width.type, lowering.REGISTER_BYTES // ours.itemsize
            kind = ir.VectorType(context.get_value_type(packed.dtype), lanes)
            indexed = cgutils.unpack_tuple(builder, values[2])
            sums = [(c, lowering.zeros(builder, kind, DOT_ROWS)) for c in indexed]
            first = address_in(context, builder, cursors, values[5], index(0))
            n_steps = builder.udiv(ours.width, index(lanes))
            with _prefetching_loop(builder, n_steps, first) as step:
                j = builder.mul(step, index(lanes))
                cells = [ours.stored(index(i), j, lanes) for i in range(DOT_ROWS)]
                for c, own_sums in sums:
                    other = theirs.stored(c, j, lanes)
                    for x, total in zip(cells, own_sums, strict=True):
                        builder.store(add_term(builder, builder.load(total), x, other), total)
            results = Table(context, builder, out, values[3])
            for c, own_sums in sums:
                totals = _total_each(builder, [*map(builder.load, own_sums)])
                totals = converted(context, builder, totals, packed.dtype, out.dtype)
                lowering.store(builder, results.address(c, values[4]), totals)

        indices = types.UniTuple(types.intp, len(indices))
        return types.void(packed, others, indices, out, types.intp, cursors), generate

    return intrinsic(define)


@contextmanager
def _prefetching_loop(builder: Any, n_steps: Value, cursors: Value) -> Iterator[Value]:
    *cursor_addresses, stride_at = (builder.gep(cursors, [INT32(i)]) for i in range(DOT_ROWS + 1))
    starts, stride = [*map(builder.load, cursor_addresses)], builder.load(stride_at)
    with cgutils.for_range(builder, n_steps) as loop:
        lowering.keep_rolled(builder)
        for start in starts:
            address = builder.add(start, builder.mul(loop.index, stride))
            lowering.prefetch(builder, builder.inttoptr(address, cgutils.voidptr_t))
        yield loop.index
    for start, cursor in zip(starts, cursor_addresses, strict=True):
        builder.store(builder.add(start, builder.mul(n_steps, stride)), cursor)


def _total_each(builder: Any, vectors: list[Value]) -> Value:
    """One lane for each vector's total. Two vectors share each addition."""
    count, lanes, step = len(vectors), vectors[0].type.count, 1
    while len(vectors) > 1:
        low = [(i & ~step) + (lanes if i & step else 0) for i in range(lanes)]
        orders = low, [i + step for i in low]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [
            lowering.add(builder, *(lowering.shuffle(builder, order, *pair) for order in orders))
            for pair in pairs
        ]
        step *= 2
    return lowering.fold(builder, vectors[0], lowering.add, count)


_dot_magnitudes = _dot_tile(lowering.add_magnitude)
_dot_squares = _dot_tile(lowering.add_fused_square)
dot_products = _dot_tile(lowering.add_product)


def _float_distances(
    is_l2: bool, packed: Any, others: Any, indices: Any, out: Any, offset: int, cursors: Any
) -> None:
    if is_l2:
        _dot_squares(packed, others, indices, out, offset, cursors)
    else:
        _dot_magnitudes(packed, others, indices, out, offset, cursors)


def _int16_distances(
    is_l2: bool, packed: Any, others: Any, indices: Any, out: Any, offset: int, cursors: Any
) -> None:
    _dot_squares(packed, others, indices, out, offset, cursors)


dot_distances = by_type(
    lambda _, packed, *rest: _int16_distances if packed.dtype == types.int32 else _float_distances
)
"""A tile of L2 or L1 distances, by the first argument. Pairs of int16 have only L2."""


@inline
def plan_prefetch(
    cursors: np.ndarray,
    rows: np.ndarray,
    indices: Any,
    first: int,
    packed: np.ndarray,
    n_tiles: int,
) -> None:
    """Have the next ``n_tiles`` tiles prefetch the rows ``indices[first : first + DOT_ROWS]``.

    ``cursors`` (DOT_ROWS + 1,) gets an address for each row, and then the bytes by which they all
    advance in each turn of a tile's loop. ``packed`` gives the tiles' width.
    """
    for i in range(DOT_ROWS):
        cursors[i] = address_of(rows, indices[np.uintp(min(first + i, len(indices) - 1))])
    n_steps = n_tiles * (packed.strides[0] // lowering.REGISTER_BYTES)
    stride = np.intp(np.uint32(row_bytes(rows) + n_steps - 1) // np.uint32(n_steps))
    cursors[DOT_ROWS] = stride
    # Adjacent rows are fetched as one stream, which the hardware then joins in.
    if cursors[DOT_ROWS - 1] - cursors[0] == (DOT_ROWS - 1) * row_bytes(rows):
        for i in range(DOT_ROWS):
            cursors[i] = cursors[0] + i * stride
        cursors[DOT_ROWS] = DOT_ROWS * stride

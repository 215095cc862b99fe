"""Sums over the columns for a few rows and a few others at once, all held in registers.

Both come as padded lines, with columns in the lanes. So no lane is wasted however few the others
are, but the lanes must be added together at the end.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.fetching import address_of, row_bytes
from gpukmeans.backends.cpu.simd.lowering import INT32, Value
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import address_in, converted

LINE_ROWS = lowering.N_REGISTERS // 8
"""With up to five others."""


def _line_tile(add_term: Callable[..., Value]) -> Any:
    """Write the sum for ``lines[i]`` and ``others[c]`` to ``out[c, place + i]``, for a tuple of c.

    Meanwhile it fetches memory for later: ``coming`` holds an address for each line, and then the
    bytes that they move on at each step. Spread out so, the fetches hide behind the arithmetic.
    """

    def define(
        typing: Any, lines: Any, others: Any, picks: Any, out: Any, place: Any, coming: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            ours, theirs = (Table(context, builder, lines, each) for each in values[:2])
            index, lanes = ours.width.type, lowering.REGISTER_BYTES // ours.itemsize
            kind = ir.VectorType(context.get_value_type(lines.dtype), lanes)
            picked = cgutils.unpack_tuple(builder, values[2])
            sums = [(c, lowering.zeros(builder, kind, LINE_ROWS)) for c in picked]
            first = address_in(context, builder, coming, values[5], index(0))
            n_steps = builder.udiv(ours.width, index(lanes))
            with _fetching_loop(builder, n_steps, first) as step:
                j = builder.mul(step, index(lanes))
                cells = [ours.stored(index(i), j, lanes) for i in range(LINE_ROWS)]
                for c, own_sums in sums:
                    other = theirs.stored(c, j, lanes)
                    for x, total in zip(cells, own_sums, strict=True):
                        builder.store(add_term(builder, builder.load(total), x, other), total)
            results = Table(context, builder, out, values[3])
            for c, own_sums in sums:
                totals = _total_each(builder, [*map(builder.load, own_sums)])
                totals = converted(context, builder, totals, lines.dtype, out.dtype)
                lowering.store(builder, results.address(c, values[4]), totals)

        picks = types.UniTuple(types.intp, len(picks))
        return types.void(lines, others, picks, out, types.intp, coming), generate

    return intrinsic(define)


@contextmanager
def _fetching_loop(builder: Any, n_steps: Value, coming: Value) -> Iterator[Value]:
    *cursors, pace_at = (builder.gep(coming, [INT32(i)]) for i in range(LINE_ROWS + 1))
    starts, pace = [*map(builder.load, cursors)], builder.load(pace_at)
    with cgutils.for_range(builder, n_steps) as loop:
        lowering.keep_rolled(builder)
        for start in starts:
            address = builder.add(start, builder.mul(loop.index, pace))
            lowering.prefetch(builder, builder.inttoptr(address, cgutils.voidptr_t))
        yield loop.index
    for start, cursor in zip(starts, cursors, strict=True):
        builder.store(builder.add(start, builder.mul(n_steps, pace)), cursor)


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


line_magnitudes = _line_tile(lowering.add_magnitude)
line_squares = _line_tile(lowering.add_fused_square)
line_products = _line_tile(lowering.add_product)


@inline
def aim(
    coming: np.ndarray, rows: np.ndarray, picks: Any, first: int, lines: np.ndarray, n_tiles: int
) -> None:
    """Have the next ``n_tiles`` line tiles fetch the rows ``picks[first:]`` between them."""
    for i in range(LINE_ROWS):
        coming[i] = address_of(rows, picks[np.uintp(min(first + i, len(picks) - 1))])
    n_steps = n_tiles * (lines.strides[0] // lowering.REGISTER_BYTES)
    pace = np.intp(np.uint32(row_bytes(rows) + n_steps - 1) // np.uint32(n_steps))
    coming[LINE_ROWS] = pace
    # Adjacent rows are fetched as one stream, which the hardware then joins in.
    if coming[LINE_ROWS - 1] - coming[0] == (LINE_ROWS - 1) * row_bytes(rows):
        for i in range(LINE_ROWS):
            coming[i] = coming[0] + i * pace
        coming[LINE_ROWS] = LINE_ROWS * pace

"""Sums over the columns for several rows and several others at once, all held in registers.

A *panel tile* takes others that are laid out column by column, one in each lane, and each lane adds
its terms in column order. A *line tile* takes both as padded lines, with columns in the lanes. It
wastes no lane however few the others are, but must add across the lanes at the end.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu import lowering
from gpukmeans.backends.cpu.cells import Table
from gpukmeans.backends.cpu.fetching import address_of, row_bytes
from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.lowering import INT32, Value
from gpukmeans.backends.cpu.storage import aligned
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES, Vector, address_in, converted, store

TILE_ROWS = 6
"""Six sums fill the registers of AVX2, and hide the latency of each addition."""

LINE_ROWS = lowering.N_REGISTERS // 8
"""With up to five others."""


def panels_of(centers: np.ndarray) -> np.ndarray:
    """Centres of shape (k, d) as (panels, d, lanes), with the last one repeated to fill up."""
    lanes = VECTOR_BYTES // centers.itemsize
    slots = np.minimum(np.arange(-(-len(centers) // lanes) * lanes), len(centers) - 1)
    panels = aligned((len(slots) // lanes, centers.shape[1], lanes), centers.dtype.type)
    panels.transpose(0, 2, 1)[...] = centers[slots.reshape(-1, lanes)]
    return panels


def _zeros(builder: Any, kind: ir.Type, count: int) -> list[Value]:
    return [cgutils.alloca_once_value(builder, kind(None)) for _ in range(count)]


def _panel_tile(add_term: Callable[..., Value]) -> Any:
    """A vector of sums for each row in a tuple. Column j of the others is at first + j stride."""

    def define(
        typing: Any, rows: Any, picks: Any, others: Any, first: Any, stride: Any, n_columns: Any
    ) -> Any:
        vector = Vector(others.dtype)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            table, kind = Table(context, builder, rows, values[0]), context.get_value_type(vector)
            picked, sums = (
                cgutils.unpack_tuple(builder, values[1]),
                _zeros(builder, kind, len(picks)),
            )
            with cgutils.for_range(builder, values[5]) as loop:
                lowering.keep_rolled(builder)
                offset = builder.add(values[3], builder.mul(loop.index, values[4]))
                address = address_in(context, builder, others, values[2], offset)
                column = lowering.load(builder, address, kind.count, kind.element)
                for row, slot in zip(picked, sums, strict=True):
                    cells = lowering.spread(builder, table.stored(row, loop.index), kind.count)
                    builder.store(add_term(builder, builder.load(slot), cells, column), slot)
            return context.make_tuple(builder, signature.return_type, [*map(builder.load, sums)])

        picks = types.UniTuple(types.intp, len(picks))
        return types.UniTuple(vector, len(picks))(rows, picks, others, *[types.intp] * 3), generate

    return intrinsic(define)


panel_magnitudes = _panel_tile(lowering.add_magnitude)
panel_squares = _panel_tile(lowering.add_square)
panel_fused_squares = _panel_tile(lowering.add_fused_square)
panel_products = _panel_tile(lowering.add_product)


@inline
def store_tile(
    tile: Any, rows: Any, picks: Any, panels: np.ndarray, panel: int, out: Any, place: int
) -> None:
    """Write the sums for six picked rows and one panel to ``out[:, place:]``."""
    _, n_columns, lanes = panels.shape
    six = picks[0], picks[1], picks[2], picks[3], picks[4], picks[5]
    sums = tile(rows, six, panels, panel * n_columns * lanes, lanes, n_columns)
    for line, vector in enumerate(sums):
        store(out, line * out.shape[1] + place, vector)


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
            sums = [(c, _zeros(builder, kind, LINE_ROWS)) for c in picked]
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
        orders, pairs = (
            (low, [i + step for i in low]),
            zip(vectors[::2], vectors[1::2], strict=True),
        )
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
    pace = coming[LINE_ROWS] = np.intp(
        np.uint32(row_bytes(rows) + n_steps - 1) // np.uint32(n_steps)
    )
    # Adjacent rows are fetched as one stream, which the hardware then joins in.
    if coming[LINE_ROWS - 1] - coming[0] == (LINE_ROWS - 1) * row_bytes(rows):
        for i in range(LINE_ROWS):
            coming[i] = coming[0] + i * pace
        coming[LINE_ROWS] = LINE_ROWS * pace

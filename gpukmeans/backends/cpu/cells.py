"""Reading dense rows where they lie, whatever their type and layout: by cells or by vectors.

``picks`` names some rows. It must reach to the end of a vector: see ``pad``.
``None`` stands for 0, 1, 2 and so on.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu import lowering
from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.lowering import INT32, Value, constant, shaped_like, shuffle
from gpukmeans.backends.cpu.vectors import (
    Vector,
    address_in,
    converted,
    keep_rolled,
    lanes_differ,
    lanes_of,
    load,
    lowest_bit,
    splat,
    store,
)

DOUBLES = 8
"""The lanes in a vector of float64."""

_LANE_NUMBERS = np.arange(2 * DOUBLES)


def _number_in(rows: Any) -> Any:
    """A float16 reaches Numba as a record, and is read as a float32."""
    return types.float32 if isinstance(rows.dtype, types.Record) else rows.dtype


class Table:
    """Emits the LLVM that reads a 2-D array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Value) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._array = context.make_array(kind)(context, builder, value)
        self._is_half = isinstance(kind.dtype, types.Record)
        self.dtype = _number_in(kind)
        self._stored = ir.IntType(16) if self._is_half else context.get_data_type(kind.dtype)
        self.width = builder.extract_value(self._array.shape, 1)
        self.itemsize = context.get_abi_sizeof(self._stored)

    def address(self, row: Value, column: Value) -> Value:
        where = self._context, self._builder, self._kind, self._array
        return cgutils.get_item_pointer(*where, [row, column])

    def stored(self, row: Value, column: Value, lanes: int = 0) -> Value:
        """One cell, or a vector of those that follow it in memory."""
        builder, address = self._builder, self.address(row, column)
        if lanes:
            return lowering.load(builder, address, lanes, self._stored)
        return builder.load(builder.bitcast(address, self._stored.as_pointer()))

    def numbers(self, stored: Value) -> Value:
        if not self._is_half:
            return stored
        # Move the sign and the rest to their places in a float32, then mend the exponent's bias.
        # Unlike LLVM's own conversion, this needs no instruction that a CPU might lack.
        builder, words = self._builder, shaped_like(stored, INT32)
        placed = builder.shl(builder.sext(stored, words), constant(words, 13))
        singles = shaped_like(stored, ir.FloatType())
        small = builder.bitcast(builder.and_(placed, constant(words, 0x8FFFE000)), singles)
        return builder.fmul(small, constant(singles, 2.0**112))

    def floats(self, stored: Value, dtype: Any) -> Value:
        return converted(self._context, self._builder, self.numbers(stored), self.dtype, dtype)

    def may_read(self, row: Value, column: Value, lanes: int) -> Value:
        """Whether ``stored`` gives the rest of the row, and stays within the array."""
        builder, shape = self._builder, cgutils.unpack_tuple(self._builder, self._array.shape)
        end = builder.add(column, column.type(lanes))
        if self._kind.layout == "C":
            return builder.icmp_signed("<=", builder.add(row, row.type(lanes)), shape[0])
        stride = builder.extract_value(self._array.strides, 1)
        adjacent = builder.icmp_signed("==", stride, stride.type(self.itemsize))
        return builder.and_(adjacent, builder.icmp_signed("<=", end, shape[1]))

    def one_by_one(self, row: Value, first: Value) -> Value:
        """Eight cells from a column on, with the last repeated where the row has fewer."""
        builder = self._builder
        if self._kind.layout != "C":
            columns = (self._clamp(builder.add(first, first.type(j))) for j in range(DOUBLES))
            return lowering.assemble(builder, [self.stored(row, j) for j in columns])
        # Only the last few rows come here, and a loop keeps the registers free for the others.
        cells = cgutils.alloca_once(builder, self._stored, DOUBLES)
        with cgutils.for_range(builder, first.type(DOUBLES)) as loop:
            lowering.keep_rolled(builder)
            found = self.stored(row, self._clamp(builder.add(first, loop.index)))
            builder.store(found, builder.gep(cells, [loop.index]))
        return lowering.load(builder, cells, DOUBLES, self._stored)

    def _clamp(self, column: Value) -> Value:
        builder = self._builder
        last = builder.sub(self.width, column.type(1))
        return builder.select(builder.icmp_signed("<", column, last), column, last)


@intrinsic
def cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """``rows[row, column]``, with no check on negative places."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        return table.numbers(table.stored(*values[1:]))

    return _number_in(rows)(rows, types.intp, types.intp), generate


@intrinsic
def prefetch_cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lowering.prefetch(builder, Table(context, builder, rows, values[0]).address(*values[1:]))

    return types.void(rows, types.intp, types.intp), generate


@intrinsic
def row_cells(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """A float64 vector of a row, from a column on. Lanes past its end hold other cells."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, (_, at, first) = Table(context, builder, rows, values[0]), values
        found = cgutils.alloca_once(builder, ir.VectorType(ir.DoubleType(), DOUBLES))
        with builder.if_else(table.may_read(at, first, DOUBLES)) as (together, apart):
            with together:
                builder.store(table.floats(table.stored(at, first, DOUBLES), types.float64), found)
            with apart:
                builder.store(table.floats(table.one_by_one(at, first), types.float64), found)
        return builder.load(found)

    return Vector(types.float64)(rows, types.intp, types.intp), generate


@intrinsic
def scatter(typing: Any, cells: Any, picks: Any, first: Any, vector: Any) -> Any:
    """``cells[picks[first:]] = vector``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = converted(context, builder, values[3], vector.dtype, cells.dtype)
        for lane, row in enumerate(
            _picked(context, builder, picks, values[1], values[2], vector.lanes)
        ):
            value = builder.extract_element(lanes, INT32(lane))
            builder.store(value, address_in(context, builder, cells, values[0], row))

    return types.void(cells, picks, types.intp, vector), generate


def _picked(context: Any, builder: Any, kind: Any, picks: Value, first: Value, n: int) -> list:
    places = [builder.add(first, first.type(i)) for i in range(n)]
    if kind == types.none:
        return places
    found = (builder.load(address_in(context, builder, kind, picks, place)) for place in places)
    return [context.cast(builder, row, kind.dtype, types.intp) for row in found]


@intrinsic
def one_column(typing: Any, rows: Any, picks: Any, first: Any, column: Any, like: Any) -> Any:
    """A vector of one column, for the rows ``picks[first:]``, in the type of a float."""
    vector = Vector(like)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        picked = _picked(context, builder, picks, values[1], values[2], vector.lanes)
        cells = lowering.assemble(builder, [table.stored(row, values[3]) for row in picked])
        return table.floats(cells, like)

    return vector(rows, picks, types.intp, types.intp, like), generate


@intrinsic
def four_columns(typing: Any, rows: Any, picks: Any, first: Any, column: Any, like: Any) -> Any:
    """``one_column`` for four that are adjacent in memory, which is several times as fast."""
    vector = Vector(like)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        picked = _picked(context, builder, picks, values[1], values[2], vector.lanes)
        fours = [table.stored(row, values[3], 4) for row in picked]
        # Each square of four rows and four columns is turned over in its own four lanes.
        a, b, c, d = (lowering.concatenate(builder, fours[i::4]) for i in range(4))
        a, b, c, d = (table.floats(each, like) for each in (a, b, c, d))

        def mix(left: Value, right: Value, *order: int) -> Value:
            lanes = (i % 4 + i // 4 * vector.lanes for i in order)
            places = [*zip(*(range(i, i + vector.lanes, 4) for i in lanes), strict=True)]
            return shuffle(builder, [i for square in places for i in square], left, right)

        low, high = (
            [mix(*pair, i, i + 4, i + 1, i + 5) for pair in ((a, b), (c, d))] for i in (0, 2)
        )
        columns = [mix(*half, i, i + 1, i + 4, i + 5) for half in (low, high) for i in (0, 2)]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(vector, 4)(rows, picks, types.intp, types.intp, like), generate


@inline
def are_adjacent(picks: np.ndarray, first: int, lanes: int) -> bool:
    steps = load(picks, first) - load(_LANE_NUMBERS, 0)
    differing = lanes_differ(steps, picks[np.uintp(first)])
    if lanes > DOUBLES:
        steps = load(picks, first + DOUBLES) - load(_LANE_NUMBERS, DOUBLES)
        differing |= lanes_differ(steps, picks[np.uintp(first)])
    return differing == 0


@inline
def columns_in_fours(rows: np.ndarray) -> int:
    """How many of the first columns ``four_columns`` can read."""
    return rows.shape[1] & -4 if rows.strides[1] == rows.itemsize else 0


@inline
def copy_columns(
    rows: np.ndarray, picks: Any, like: Any, convert: Any, frame: Any, out: np.ndarray
) -> None:
    """Write ``convert(vector, frame, picks, first, j)`` of each column j to ``out[j]``."""
    lanes, stride, in_fours = lanes_of(splat(like)), out.shape[1], columns_in_fours(rows)
    for first in range(0, len(picks) if in_fours else 0, lanes):
        for j in range(0, in_fours, 4):
            for i, column in enumerate(four_columns(rows, picks, first, j, like)):
                store(out, (j + i) * stride + first, convert(column, frame, picks, first, j + i))
    for j in range(in_fours, rows.shape[1]):
        for first in range(0, len(picks), lanes):
            if are_adjacent(picks, first, lanes):
                row = picks[np.uintp(first)]
                column = one_column(rows, None, row, j, like)
                prefetch_cell(rows, row + 2 * stride, j)
            else:
                column = one_column(rows, picks, first, j, like)
            store(out, j * stride + first, convert(column, frame, picks, first, j))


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
def factor(factors: np.ndarray, row: Any) -> float:
    """A row's weight or scale."""
    return factors[np.uintp(row)] if factors.size else 1.0


@inline
def factors_at(factors: np.ndarray, picks: Any, first: int) -> Any:
    return one_column(factors[:, None], picks, first, 0, 0.0) if factors.size else splat(1.0)


def _scaled(column: Any, scales: np.ndarray, picks: np.ndarray, first: int, j: int) -> Any:
    return column * factors_at(scales, picks, first)


scaled = by_type(lambda column, *_: _scaled if column.lanes == DOUBLES else lambda c, s, p, f, j: c)
"""For ``copy_columns``. Rows that have scales must be read as float64."""

"""Turning some rows into vectors that have one row in each lane."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.indices import are_adjacent, indexed_rows
from gpukmeans.backends.cpu.simd.lowering import INT32, Value, shuffle
from gpukmeans.backends.cpu.simd.prefetching import prefetch_cell
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    VECTOR_BYTES,
    Vector,
    lanes_of,
    splat,
    store,
)


@intrinsic
def one_column(typing: Any, rows: Any, indices: Any, first: Any, column: Any, like: Any) -> Any:
    """A vector of ``rows[indices[first:], column]``, in the float type of ``like``."""
    vector = Vector(like)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        indexed = indexed_rows(context, builder, indices, values[1], values[2], vector.lanes)
        cells = lowering.assemble(builder, [table.stored(row, values[3]) for row in indexed])
        return table.floats(cells, like)

    return vector(rows, indices, types.intp, types.intp, like), generate


@intrinsic
def four_columns(typing: Any, rows: Any, indices: Any, first: Any, column: Any, like: Any) -> Any:
    """``one_column`` for four that are adjacent in memory, which is several times as fast."""
    vector = Vector(like)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        indexed = indexed_rows(context, builder, indices, values[1], values[2], vector.lanes)
        fours = [table.stored(row, values[3], 4) for row in indexed]
        # Each square of four rows and four columns is turned over in its own four lanes.
        a, b, c, d = (lowering.concatenate(builder, fours[i::4]) for i in range(4))
        a, b, c, d = (table.floats(each, like) for each in (a, b, c, d))

        def mix(left: Value, right: Value, *order: int) -> Value:
            """In each four lanes, 0 to 3 pick from the left, and 4 to 7 from the right."""
            offsets = [i if i < 4 else i - 4 + vector.lanes for i in order]
            lanes = (square + i for square in range(0, vector.lanes, 4) for i in offsets)
            return shuffle(builder, lanes, left, right)

        low = mix(a, b, 0, 4, 1, 5), mix(c, d, 0, 4, 1, 5)
        high = mix(a, b, 2, 6, 3, 7), mix(c, d, 2, 6, 3, 7)
        columns = [mix(*half, i, i + 1, i + 4, i + 5) for half in (low, high) for i in (0, 2)]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(vector, 4)(rows, indices, types.intp, types.intp, like), generate


@intrinsic
def look_up(typing: Any, table: Any, lanes: Any) -> Any:
    """``table[lanes]``, for vectors of float32 and int32. AVX-512 has an instruction for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if lowering.REGISTER_BYTES == VECTOR_BYTES:
            kind = ir.FunctionType(values[0].type, [each.type for each in values])
            name = "llvm.x86.avx512.permvar.sf.512"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)
        places = (builder.extract_element(values[1], INT32(i)) for i in range(lanes.lanes))
        return lowering.assemble(builder, [builder.extract_element(values[0], i) for i in places])

    return table(table, lanes), generate


@inline
def columns_in_fours(rows: np.ndarray) -> int:
    """How many of the first columns ``four_columns`` can read."""
    return rows.shape[1] & -4 if rows.strides[1] == rows.itemsize else 0


@inline
def copy_columns(
    rows: np.ndarray, indices: Any, like: Any, convert: Any, argument: Any, out: np.ndarray
) -> None:
    """Write ``rows[indices].T`` to ``out`` (d, padded indices), in the float type of ``like``.

    Each vector of column j goes through ``convert(vector, argument, indices, first, j)`` on the
    way.
    """
    lanes, stride, in_fours = lanes_of(splat(like)), out.shape[1], columns_in_fours(rows)
    for first in range(0, len(indices) if in_fours else 0, lanes):
        for j in range(0, in_fours, 4):
            for i, column in enumerate(four_columns(rows, indices, first, j, like)):
                store(
                    out, (j + i) * stride + first, convert(column, argument, indices, first, j + i)
                )
    for j in range(in_fours, rows.shape[1]):
        for first in range(0, len(indices), lanes):
            if are_adjacent(indices, first, lanes):
                row = indices[np.uintp(first)]
                column = one_column(rows, None, row, j, like)
                prefetch_cell(rows, row + 2 * stride, j)
            else:
                column = one_column(rows, indices, first, j, like)
            store(out, j * stride + first, convert(column, argument, indices, first, j))


@inline
def factors_at(factors: np.ndarray, indices: Any, first: int) -> Any:
    """A vector of the weights or scales of the rows ``indices[first:]``."""
    return one_column(factors[:, None], indices, first, 0, 0.0) if factors.size else splat(1.0)


def _scaled(column: Any, scales: np.ndarray, indices: np.ndarray, first: int, j: int) -> Any:
    return column * factors_at(scales, indices, first)


def _unscaled(column: Any, scales: np.ndarray, indices: np.ndarray, first: int, j: int) -> Any:
    return column


scaled = by_type(lambda column, *_: _scaled if column.lanes == DOUBLES else _unscaled)
"""For ``copy_columns``. Rows that have scales must be read as float64."""

"""Reading a dense row where it lies, whatever its type and layout."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd.table import Table, number_in
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, Vector


@intrinsic
def cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """``rows[row, column]``, with no check for negative indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = Table(context, builder, rows, values[0])
        return table.numbers(table.stored(*values[1:]))

    return number_in(rows)(rows, types.intp, types.intp), generate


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


@inline
def factor(factors: np.ndarray, row: Any) -> float:
    """A row's weight or scale."""
    return factors[np.uintp(row)] if factors.size else 1.0


@intrinsic
def view_as(typing: Any, cells: Any, dtype: Any) -> Any:
    """``cells.view(dtype)`` for a flat, contiguous array. Numba's checks are slow to compile."""
    kind, size = cells.copy(dtype=dtype.dtype), dtype.dtype.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old = context.make_array(cells)(context, builder, values[0])
        new, itemsize = context.make_array(kind)(context, builder), old.nitems.type(size)
        count = builder.udiv(
            builder.mul(old.nitems, itemsize.type(cells.dtype.bitwidth // 8)), itemsize
        )
        data = builder.bitcast(old.data, new.data.type)
        context.populate_array(
            new, data=data, shape=[count], strides=[itemsize], itemsize=itemsize, meminfo=None
        )
        return new._getvalue()

    return (kind(cells, dtype), generate) if (cells.ndim, cells.layout) == (1, "C") else None

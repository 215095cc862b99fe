"""The LLVM that reads a 2-D array of any type and layout."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.lowering import INT32, Value, constant, shaped_like
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, converted


def number_in(rows: Any) -> Any:
    """A float16 or bfloat16 reaches Numba as a record, and is read as a float32."""
    return types.float32 if isinstance(rows.dtype, types.Record) else rows.dtype


class Table:
    """Emits the LLVM that reads a 2-D array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Value) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        array = context.make_array(kind)(context, builder, value)
        self._data, self._strides = array.data, cgutils.unpack_tuple(builder, array.strides)
        self._is_half = isinstance(kind.dtype, types.Record)
        self.dtype = number_in(kind)
        self._stored = ir.IntType(16) if self._is_half else context.get_data_type(kind.dtype)
        self.height, self.width = cgutils.unpack_tuple(builder, array.shape)
        self.itemsize = context.get_abi_sizeof(self._stored)

    def address(self, row: Value, column: Value) -> Value:
        where = self._data, (self.height, self.width), self._strides, self._kind.layout
        return cgutils.get_item_pointer2(self._context, self._builder, *where, [row, column])

    def stored(self, row: Value, column: Value, lanes: int = 0) -> Value:
        """One cell, or a vector of those that follow it in memory."""
        builder, address = self._builder, self.address(row, column)
        if lanes:
            return lowering.load(builder, address, lanes, self._stored)
        return builder.load(builder.bitcast(address, self._stored.as_pointer()))

    def numbers(self, stored: Value) -> Value:
        if not self._is_half:
            return stored
        builder, words = self._builder, shaped_like(stored, INT32)
        singles = shaped_like(stored, ir.FloatType())
        if "high_bits" in self._kind.dtype.fields:  # A bfloat16 is the first half of a float32.
            placed = builder.shl(builder.zext(stored, words), constant(words, 16))
            return builder.bitcast(placed, singles)
        # Move the sign and the rest to their places in a float32, then mend the exponent's bias.
        # Unlike LLVM's own conversion, this needs no instruction that a CPU might lack.
        placed = builder.shl(builder.sext(stored, words), constant(words, 13))
        small = builder.bitcast(builder.and_(placed, constant(words, 0x8FFFE000)), singles)
        return builder.fmul(small, constant(singles, 2.0**112))

    def floats(self, stored: Value, dtype: Any) -> Value:
        return converted(self._context, self._builder, self.numbers(stored), self.dtype, dtype)

    def may_read(self, row: Value, column: Value, lanes: int) -> Value:
        """Whether ``stored`` gives the rest of the row, and stays within the array."""
        builder, stride = self._builder, self._strides[1]
        end = builder.add(column, column.type(lanes))
        if self._kind.layout == "C":
            return builder.icmp_signed("<=", builder.add(row, row.type(lanes)), self.height)
        adjacent = builder.icmp_signed("==", stride, stride.type(self.itemsize))
        return builder.and_(adjacent, builder.icmp_signed("<=", end, self.width))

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

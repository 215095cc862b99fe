"""Reading dense rows where they lie, whatever their type and layout."""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES

KernelData: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, their scales and their weights."""

ABSENT = np.empty(0)
"""Stands for weights or scales that are all 1. ``None`` would make Numba compile a twin."""

# Numba has no float16, so such cells reach it as records of 16 bits.
_HALF = np.dtype([("bits", np.uint16)], align=True)
_USUAL_TYPES = (np.uint8, np.float32, np.float64)
_SMALL_CELLS = 1 << 19
_CACHE_LINE = 64


def for_kernels(rows: np.ndarray) -> np.ndarray:
    """``rows`` as the kernels take them: in place, unless they are few or Numba cannot read them.

    Each type and layout costs seconds of compilation once, which only large input repays.
    """
    readable = rows.dtype.isnative and rows.dtype.itemsize <= 8 and rows.flags.aligned
    if rows.size <= _SMALL_CELLS or not readable:
        usual = next((t for t in _USUAL_TYPES if np.can_cast(rows.dtype, t)), np.float64)
        rows = np.require(rows, usual, ["C", "ALIGNED"])
    view = rows.view(_HALF if rows.dtype == np.float16 else rows.dtype)
    view.flags.writeable = False  # Writable rows would be a type of their own.
    return view


def fits_float32(rows: np.ndarray) -> bool:
    """Whether float32 holds each cell of ``for_kernels`` rows exactly."""
    return rows.dtype == _HALF or np.can_cast(rows.dtype, np.float32)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -memory.__array_interface__["data"][0] % VECTOR_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _cell_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], array, values[1:])


@intrinsic
def cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    """``rows[row, column]``, with a float16 as a float32."""
    is_half = isinstance(rows.dtype, types.Record)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _cell_address(context, builder, signature, values)
        if not is_half:
            return builder.load(address)
        # Move the sign and the rest to their places in a float32, then mend the exponent's bias.
        # Unlike LLVM's own conversion, this needs no instruction that a CPU might lack.
        word = ir.IntType(32)
        bits = builder.load(builder.bitcast(address, ir.IntType(16).as_pointer()))
        placed = builder.and_(builder.shl(builder.sext(bits, word), word(13)), word(0x8FFFE000))
        return builder.fmul(builder.bitcast(placed, ir.FloatType()), ir.FloatType()(2.0**112))

    return (types.float32 if is_half else rows.dtype)(rows, types.intp, types.intp), generate


@intrinsic
def _prefetch_cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        prefetch = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [pointer, *[word] * 3]),
            "llvm.prefetch.p0",
        )
        address = builder.bitcast(_cell_address(context, builder, signature, values), pointer)
        for_reading, into_level_2, as_data = word(0), word(2), word(1)
        builder.call(prefetch, [address, for_reading, into_level_2, as_data])

    return types.void(rows, types.intp, types.intp), generate


@intrinsic
def _cells_in_a_line(typing: Any, rows: Any) -> Any:
    """As a constant. Numba looks ``itemsize`` up as it runs, and the division is slow."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = context.get_abi_sizeof(context.get_data_type(rows.dtype))
        return context.get_constant(types.intp, _CACHE_LINE // size)

    return types.intp(rows), generate


@inline
def prefetch(rows: np.ndarray, row: int) -> None:
    """Start to fetch a row. The hardware cannot guess which rows the bounds let through."""
    column = 0
    while column < rows.shape[1]:
        _prefetch_cell(rows, row, column)
        column += _cells_in_a_line(rows)


@inline
def factor(factors: np.ndarray, row: int) -> float:
    """A row's weight or scale."""
    return factors[np.uintp(row)] if factors.size else 1.0

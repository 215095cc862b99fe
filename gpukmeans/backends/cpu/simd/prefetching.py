"""Asking for rows before they are needed, where the hardware could not guess which they are."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import keep_rolled

_CACHE_LINE = 64


@intrinsic
def address_of(typing: Any, rows: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = Table(context, builder, rows, values[0]).address(values[1], values[1].type(0))
        return builder.ptrtoint(address, values[1].type)

    return types.intp(rows, types.intp), generate


@intrinsic
def _prefetch_line(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lowering.prefetch(builder, builder.inttoptr(values[0], cgutils.voidptr_t))

    return types.void(types.intp), generate


@intrinsic
def prefetch_cell(typing: Any, rows: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lowering.prefetch(builder, Table(context, builder, rows, values[0]).address(*values[1:]))

    return types.void(rows, types.intp, types.intp), generate


@inline
def row_bytes(rows: np.ndarray) -> int:
    """The bytes in a row, or 0 if its cells are not adjacent in memory."""
    return rows.shape[1] * rows.itemsize if rows.strides[1] == rows.itemsize else 0


@inline
def _prefetch_bytes(address: int, count: int) -> None:
    for line in range(address, address + count, _CACHE_LINE):
        keep_rolled()
        _prefetch_line(line)


@inline
def prefetch(rows: np.ndarray, row: int) -> None:
    _prefetch_bytes(address_of(rows, row), row_bytes(rows))


@inline
def prefetch_rows(rows: np.ndarray, indices: np.ndarray) -> None:
    """Rows that are close together are fetched as one range of memory."""
    if len(indices) == 0:
        return
    start, size = address_of(rows, indices[0]), row_bytes(rows)
    length = address_of(rows, indices[len(indices) - 1]) + size - start
    if 0 < length <= len(indices) * (size + _CACHE_LINE // 2):
        _prefetch_bytes(start, length if size else 0)
    else:
        for row in indices:
            prefetch(rows, row)


@inline
def prefetch_block(rows: np.ndarray, first: int, count: int, column: int, width: int) -> None:
    """Fetch a part of ``count`` adjacent rows. Calls for each ``width`` columns cover them all."""
    if rows.strides[0] == row_bytes(rows):
        part = count * rows.itemsize
        _prefetch_bytes(address_of(rows, first) + column * part, width * part)

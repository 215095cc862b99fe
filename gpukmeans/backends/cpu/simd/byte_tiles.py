"""A panel tile of 8-bit products, for CPUs that add four of them to each lane in one instruction.

Those are AVX-512 VNNI, AVX-VNNI and NEON's dot product. The sums are exact, in int32.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.indices import indexed_rows
from gpukmeans.backends.cpu.simd.lowering import INT32
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import address_in

BYTE_PANEL = 32
"""The others in a panel. With two vectors of them, a row's cells are loaded half as often."""

BYTE_ROWS = {64: 8, 32: 3, 16: 2}[lowering.REGISTER_BYTES]
"""The rows in a tile: as many as leave registers for a panel's column."""


@intrinsic
def byte_products(typing: Any, rows: Any, indices: Any, first: Any, panel: Any, out: Any) -> Any:
    """Fill ``out`` (BYTE_ROWS, BYTE_PANEL) with the products of some rows and a panel.

    The rows are those of ``rows`` (any, width or more) at ``indices[first : first + BYTE_ROWS]``.
    ``panel`` is (width, BYTE_PANEL). Each int32 of both holds four bytes, as
    ``lowering.add_byte_products`` takes them.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ours, theirs = (Table(context, builder, rows, values[i]) for i in (0, 3))
        index = ours.width.type
        indexed = indexed_rows(context, builder, indices, values[1], values[2], BYTE_ROWS)
        sums = lowering.zeros(builder, ir.VectorType(INT32, BYTE_PANEL), BYTE_ROWS)
        with cgutils.for_range(builder, theirs.height) as loop:
            lowering.keep_rolled(builder)
            column = theirs.stored(loop.index, index(0), BYTE_PANEL)
            for row, total in zip(indexed, sums, strict=True):
                cells = lowering.spread(builder, ours.stored(row, loop.index), BYTE_PANEL)
                added = lowering.add_byte_products(builder, builder.load(total), column, cells)
                builder.store(added, total)
        for i, total in enumerate(sums):
            address = address_in(context, builder, out, values[4], index(i * BYTE_PANEL))
            lowering.store(builder, address, builder.load(total))

    return types.void(rows, indices, types.intp, panel, out), generate

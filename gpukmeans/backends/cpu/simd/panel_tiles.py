"""Tiles in the form of outer products: a vector holds one column of several others.

A *panel* is a vector's worth of the others, stored column by column. Each lane adds its terms in
column order, so ``panel_squares`` and ``panel_magnitudes`` in float64 give the reference's bits.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.lowering import Value
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import VECTOR_BYTES, Vector, address_in, store

PANEL_ROWS = 6
"""Six sums fill the registers of AVX2, and hide the latency of each addition."""


def panels_of(centers: np.ndarray) -> np.ndarray:
    """Centres of shape (k, d) as (panels, d, lanes), with the last one repeated to fill up."""
    lanes = VECTOR_BYTES // centers.itemsize
    padded = np.minimum(np.arange(-(-len(centers) // lanes) * lanes), len(centers) - 1)
    panels = aligned((len(padded) // lanes, centers.shape[1], lanes), centers.dtype.type)
    panels.transpose(0, 2, 1)[...] = centers[padded.reshape(-1, lanes)]
    return panels


def _panel_tile(add_term: Callable[..., Value]) -> Any:
    """Make a function ``(rows, indices, others, first, stride, n_columns)`` that sums one tile.

    It returns a vector of sums for each row in the tuple ``indices``. The vector with column j of
    the others starts at cell ``first + j * stride`` of ``others``. If ``first`` is a tuple, each
    row in turn gets a vector for each of those panels.
    """

    def define(
        typing: Any, rows: Any, indices: Any, others: Any, first: Any, stride: Any, n_columns: Any
    ) -> Any:
        vector, several = Vector(others.dtype), isinstance(first, types.BaseTuple)
        n_panels = len(first) if several else 1

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            table, kind = Table(context, builder, rows, values[0]), context.get_value_type(vector)
            indexed = cgutils.unpack_tuple(builder, values[1])
            firsts = cgutils.unpack_tuple(builder, values[3]) if several else [values[3]]
            sums = lowering.zeros(builder, kind, len(indexed) * n_panels)
            with cgutils.for_range(builder, values[5]) as loop:
                lowering.keep_rolled(builder)
                step, columns, totals = builder.mul(loop.index, values[4]), [], iter(sums)
                for offset in (builder.add(each, step) for each in firsts):
                    address = address_in(context, builder, others, values[2], offset)
                    columns.append(lowering.load(builder, address, kind.count, kind.element))
                for row in indexed:
                    cells = lowering.spread(builder, table.stored(row, loop.index), kind.count)
                    for column, total in zip(columns, totals, strict=False):
                        builder.store(add_term(builder, builder.load(total), cells, column), total)
            return context.make_tuple(builder, signature.return_type, [*map(builder.load, sums)])

        indices = types.UniTuple(types.intp, len(indices))
        first = types.UniTuple(types.intp, n_panels) if several else types.intp
        result = types.UniTuple(vector, len(indices) * n_panels)
        return result(rows, indices, others, first, types.intp, types.intp), generate

    return intrinsic(define)


panel_magnitudes = _panel_tile(lowering.add_magnitude)
panel_squares = _panel_tile(lowering.add_square)
_panel_fused_squares = _panel_tile(lowering.add_fused_square)
panel_products = _panel_tile(lowering.add_product)


@inline
def store_tile(
    tile: Any, rows: Any, indices: Any, panels: np.ndarray, panel: int, out: Any, offset: int
) -> None:
    """Write the sums for ``rows[indices[:6]]`` and one panel to ``out[:6, offset:]``."""
    _, n_columns, lanes = panels.shape
    six = indices[0], indices[1], indices[2], indices[3], indices[4], indices[5]
    sums = tile(rows, six, panels, panel * n_columns * lanes, lanes, n_columns)
    for r, vector in enumerate(sums):
        store(out, r * out.shape[1] + offset, vector)


@inline
def panel_distances(
    is_l2: bool, rows: Any, indices: Any, others: Any, first: int, stride: int, n_columns: int
) -> Any:
    """A tile of L2 or L1 distances. Squares are fused, so their last digits may differ."""
    if is_l2:
        return _panel_fused_squares(rows, indices, others, first, stride, n_columns)
    return panel_magnitudes(rows, indices, others, first, stride, n_columns)

"""Sums over the columns for several rows and a vector of others at once, all held in registers.

The others are laid out in panels: column by column, one in each lane. Each lane adds its terms in
column order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.lowering import Value
from gpukmeans.backends.cpu.simd.table import Table
from gpukmeans.backends.cpu.simd.vectors import VECTOR_BYTES, Vector, address_in, store
from gpukmeans.backends.cpu.storage import aligned

TILE_ROWS = 6
"""Six sums fill the registers of AVX2, and hide the latency of each addition."""


def panels_of(centers: np.ndarray) -> np.ndarray:
    """Centres of shape (k, d) as (panels, d, lanes), with the last one repeated to fill up."""
    lanes = VECTOR_BYTES // centers.itemsize
    slots = np.minimum(np.arange(-(-len(centers) // lanes) * lanes), len(centers) - 1)
    panels = aligned((len(slots) // lanes, centers.shape[1], lanes), centers.dtype.type)
    panels.transpose(0, 2, 1)[...] = centers[slots.reshape(-1, lanes)]
    return panels


def _panel_tile(add_term: Callable[..., Value]) -> Any:
    """A vector of sums for each row in a tuple. Column j of the others is at first + j stride."""

    def define(
        typing: Any, rows: Any, picks: Any, others: Any, first: Any, stride: Any, n_columns: Any
    ) -> Any:
        vector = Vector(others.dtype)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            table, kind = Table(context, builder, rows, values[0]), context.get_value_type(vector)
            picked = cgutils.unpack_tuple(builder, values[1])
            sums = lowering.zeros(builder, kind, len(picked))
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

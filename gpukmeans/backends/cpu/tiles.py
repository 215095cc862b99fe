"""Sums over the columns for six rows and a vector of others at once, all held in registers.

The others are laid out in panels: column by column, one in each lane. Each lane adds its terms in
column order.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.storage import aligned, cell
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES, load, magnitude, multiply_add, splat, store

TILE_ROWS = 6
"""Six sums fill the registers of AVX2, and hide the latency of each addition."""


def panels_of(centers: np.ndarray) -> np.ndarray:
    """Centres of shape (k, d) as (panels, d, lanes), with the last one repeated to fill up."""
    lanes = VECTOR_BYTES // centers.itemsize
    slots = np.minimum(np.arange(-(-len(centers) // lanes) * lanes), len(centers) - 1)
    panels = aligned((len(slots) // lanes, centers.shape[1], lanes), centers.dtype.type)
    panels.transpose(0, 2, 1)[...] = centers[slots.reshape(-1, lanes)]
    return panels


@inline
def add_magnitude(sums: Any, x: Any, c: Any) -> Any:
    return sums + magnitude(x - c)


@inline
def add_square(sums: Any, x: Any, c: Any) -> Any:
    return sums + (x - c) * (x - c)


@inline
def add_fused_square(sums: Any, x: Any, c: Any) -> Any:
    return multiply_add(x - c, x - c, sums)


@inline
def add_product(sums: Any, x: Any, c: Any) -> Any:
    return multiply_add(x, c, sums)


@inline
def tile(
    add_term: Any, rows: Any, picks: Any, others: Any, first: int, stride: int, n_columns: int
) -> Any:
    """A vector of sums for each picked row. Column j of the others starts at first + j stride."""
    r0, r1, r2, r3, r4, r5 = picks[0], picks[1], picks[2], picks[3], picks[4], picks[5]
    s0 = s1 = s2 = s3 = s4 = s5 = splat(others.dtype.type(0))
    for j in range(n_columns):
        c = load(others, first + j * stride)
        s0 = add_term(s0, splat(cell(rows, r0, j)), c)
        s1 = add_term(s1, splat(cell(rows, r1, j)), c)
        s2 = add_term(s2, splat(cell(rows, r2, j)), c)
        s3 = add_term(s3, splat(cell(rows, r3, j)), c)
        s4 = add_term(s4, splat(cell(rows, r4, j)), c)
        s5 = add_term(s5, splat(cell(rows, r5, j)), c)
    return s0, s1, s2, s3, s4, s5


@inline
def store_tile(
    add_term: Any, rows: Any, picks: Any, panels: np.ndarray, panel: int, out: Any, place: int
) -> None:
    """Write the sums for the picked rows and one panel to ``out[:, place:]``."""
    _, n_columns, lanes = panels.shape
    sums = tile(add_term, rows, picks, panels, panel * n_columns * lanes, lanes, n_columns)
    for line, vector in enumerate(sums):
        store(out, line * out.shape[1] + place, vector)

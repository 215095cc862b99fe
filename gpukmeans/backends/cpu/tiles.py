"""Distances from a few rows to a vector's width of centres, with every sum in a register.

Centres are laid out in panels: column by column, one centre in each lane. Each lane adds its
terms in column order.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.storage import aligned, cell
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES, load, magnitude, multiply_add, splat, store

TILE_ROWS = 6
"""Six sums fill the registers of AVX2, and hide the latency of each addition."""

# What each column adds to a sum. The first two are numbered as the metric's power.
MAGNITUDES, SQUARES, FUSED_SQUARES, PRODUCTS = 1, 2, 3, 4


def panels_of(centers: np.ndarray) -> np.ndarray:
    """Centres of shape (k, d) as (panels, d, lanes), with the last one repeated to fill up."""
    lanes = VECTOR_BYTES // centers.itemsize
    slots = np.minimum(np.arange(-(-len(centers) // lanes) * lanes), len(centers) - 1)
    panels = aligned((len(slots) // lanes, centers.shape[1], lanes), centers.dtype.type)
    panels.transpose(0, 2, 1)[...] = centers[slots.reshape(-1, lanes)]
    return panels


@inline
def add_term(term: int, sums: Any, x: Any, c: Any) -> Any:
    if term == PRODUCTS:
        return multiply_add(x, c, sums)
    difference = x - c
    if term == FUSED_SQUARES:
        return multiply_add(difference, difference, sums)
    return sums + (difference * difference if term == SQUARES else magnitude(difference))


@inline
def tile(
    term: int, rows: np.ndarray, picks: Any, panels: np.ndarray, panel: int, out: Any, slot: int
) -> None:
    """Write the sums for the six rows in ``picks`` and one panel to ``out[:, slot:]``.

    ``term`` must be a constant, so that the choice is compiled out of the loop.
    """
    _, n_columns, lanes = panels.shape
    r0, r1, r2, r3, r4, r5 = picks[0], picks[1], picks[2], picks[3], picks[4], picks[5]
    s0 = s1 = s2 = s3 = s4 = s5 = splat(panels.dtype.type(0))
    for j in range(n_columns):
        c = load(panels, (panel * n_columns + j) * lanes)
        s0 = add_term(term, s0, splat(cell(rows, r0, j)), c)
        s1 = add_term(term, s1, splat(cell(rows, r1, j)), c)
        s2 = add_term(term, s2, splat(cell(rows, r2, j)), c)
        s3 = add_term(term, s3, splat(cell(rows, r3, j)), c)
        s4 = add_term(term, s4, splat(cell(rows, r4, j)), c)
        s5 = add_term(term, s5, splat(cell(rows, r5, j)), c)
    for line, sums in enumerate((s0, s1, s2, s3, s4, s5)):
        store(out, line * out.shape[1] + slot, sums)

"""Elkan's search, for wide rows and few centres: a row has a lower bound for each centre.

Elkan, "Using the triangle inequality to accelerate k-means" (2003). Unlike there, a row that needs
any score gets them all. Fresh bounds then spare it for more steps, which on images halves the rows
that are read.
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.bounds import BLOCK, Bounds, overlaps, score_own_center, store_at
from gpukmeans.backends.cpu.search.error_bounds import (
    error_bound_for,
    length,
    lower_bound,
    upper_bound,
)
from gpukmeans.backends.cpu.search.filter import INFINITY, LANES, ROW_STATE, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import (
    pack_row,
    pack_with_error,
    score_sums,
    sum_dot_tile,
)
from gpukmeans.backends.cpu.search.recheck import recheck
from gpukmeans.backends.cpu.search.top_two import empty_top_two, update_top_two
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.dot_tiles import DOT_ROWS, plan_prefetch
from gpukmeans.backends.cpu.simd.indices import pad_indices
from gpukmeans.backends.cpu.simd.vectors import load, lowest_bit

TILE = 5
"""Centres that are scored together."""

_AHEAD = 2 * DOT_ROWS


class Scratch(NamedTuple):
    """One thread's scratch space."""

    active: np.ndarray
    """The indices of the rows to search."""
    packed: np.ndarray
    """Shape (DOT_ROWS, width): the rows of one tile."""
    buffer: np.ndarray
    """One row in float32, before it is quantised."""
    cursors: np.ndarray
    """See ``plan_prefetch``."""
    sums: np.ndarray
    """Shape (slots, LANES): the sums for a vector of rows."""
    norms_and_steps: np.ndarray
    """Shape (2, LANES), for the same rows."""
    states: np.ndarray
    """One ``ROW_STATE``, for the recheck."""


def new_scratch(filter_: Filter) -> Scratch:
    (n_slots, width), dtype = filter_.centers.shape, filter_.centers.dtype.type
    return Scratch(
        active=np.empty(2 * BLOCK, np.intp),
        packed=aligned((DOT_ROWS, width), dtype),
        buffer=aligned(filter_.buffer.shape, np.float32),
        cursors=np.zeros(DOT_ROWS + 1, np.intp),
        sums=aligned((n_slots, LANES), dtype),
        norms_and_steps=aligned((2, LANES), np.float32),
        states=np.zeros(1, ROW_STATE),
    )


def search(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: Scratch,
    count: int,
) -> int:
    """Give ``scratch.active[:count]`` exact labels and new bounds. Returns the number of scores."""
    active, state, packed_row = scratch.active[:count], scratch.states[0], scratch.packed[0]
    pad_indices(scratch.active, count)
    for first in range(0, count, LANES):
        for lane in range(0, LANES, DOT_ROWS):
            _sum_tile(rows, scales, filter_, scratch, active, first, lane)
        ambiguous = _write_bounds(filter_, bounds, scratch, active, first)
        while ambiguous:
            state.row = active[first + lowest_bit(ambiguous)]
            ambiguous = ambiguous & ambiguous - 1
            pack_with_error(filter_, rows, scales, state, packed_row, scratch.buffer)
            score_own_center(filter_, bounds, state, packed_row)
            recheck(rows, scales, filter_, bounds, state, packed_row)
    return count * len(bounds.lower)


@inline
def _sum_tile(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    scratch: Scratch,
    active: np.ndarray,
    first: int,
    lane: int,
) -> None:
    """Pack the active rows from ``first + lane`` on, and fill their lanes of ``scratch.sums``."""
    for i in range(DOT_ROWS):
        row = scratch.active[first + lane + i]
        norm, step = pack_row(
            filter_, rows, row, factor(scales, row), scratch.packed[i], scratch.buffer
        )
        scratch.norms_and_steps[0, lane + i], scratch.norms_and_steps[1, lane + i] = norm, step
    n_tiles = len(filter_.centers) // TILE
    plan_prefetch(scratch.cursors, rows, active, first + lane + _AHEAD, filter_.centers, n_tiles)
    for s in range(0, len(filter_.centers), TILE):
        slots = s, s + 1, s + 2, s + 3, s + 4
        sum_dot_tile(filter_, scratch.packed, slots, scratch.sums, lane, scratch.cursors)


@inline
def _write_bounds(
    filter_: Filter, bounds: Bounds, scratch: Scratch, active: np.ndarray, first: int
) -> int:
    """Label and bound a vector of rows from their sums. Returns a bit for each ambiguous row."""
    norms, steps = load(scratch.norms_and_steps, 0), load(scratch.norms_and_steps, LANES)
    error = error_bound_for(filter_, length(filter_.is_l2, norms), norms)
    top_two = empty_top_two(ZERO)
    for slot in range(len(bounds.lower)):
        scores = score_sums(filter_, load(scratch.sums, slot * LANES), slot, norms, steps)
        top_two = update_top_two(top_two, scores, slot)
        store_at(bounds.lower[slot], active, first, lower_bound(filter_.is_l2, scores, error))
    best, second, slots = top_two
    upper = upper_bound(filter_.is_l2, best, error)
    store_at(bounds.labels, active, first, slots)  # Slots are in the centres' order.
    store_at(bounds.upper, active, first, upper)
    for row in active[first : first + LANES]:
        bounds.lower[np.uint32(bounds.labels[np.uintp(row)]), np.uintp(row)] = INFINITY
    return overlaps(upper, lower_bound(filter_.is_l2, second, error), len(active) - first)

"""Yinyang search, for wide rows and many centres: a row has a lower bound for each group.

Ding, Zhao, Shen, Musuvathi and Mytkowicz, "Yinyang k-means" (2015). A batch of rows is packed once.
Then each group is scored, as a small matrix product, against the rows whose bounds leave it open.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.bounds import (
    BLOCK,
    Bounds,
    list_open,
    may_hold_nearest,
    score_own_center,
)
from gpukmeans.backends.cpu.search.error_bounds import error_bound_of, lower_bound, upper_bound
from gpukmeans.backends.cpu.search.filter import INFINITY, LANES, ROW_STATE, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_with_error, sum_panel
from gpukmeans.backends.cpu.search.recheck import recheck
from gpukmeans.backends.cpu.search.top_two import empty_top_two, update_top_two
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.panel_tiles import PANEL_ROWS
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import add_product, as_floats, least, load, where_less

_AHEAD = 4


class Scratch(NamedTuple):
    """One thread's scratch space."""

    active: np.ndarray
    """The indices of the rows to search."""
    states: np.ndarray
    """Shape (batch,), of ``ROW_STATE``."""
    packed: np.ndarray
    """Shape (batch, width)."""
    buffer: np.ndarray
    """One row in float32, before it is quantised."""
    indices: np.ndarray
    """The positions in the batch of the rows that need the current group."""
    sums: np.ndarray
    """Shape (PANEL_ROWS, group size)."""


def new_scratch(filter_: Filter) -> Scratch:
    width, dtype = filter_.centers.shape[1], filter_.centers.dtype.type
    # Enough rows to fill the tiles, yet few enough to stay in the level 2 cache.
    n_packed = max(24, min(192, 65536 // width))
    return Scratch(
        active=np.empty(2 * BLOCK, np.intp),
        states=np.zeros(n_packed, ROW_STATE),
        packed=aligned((n_packed, width), dtype),
        buffer=aligned(filter_.buffer.shape, np.float32),
        indices=np.zeros(n_packed + PANEL_ROWS, np.intp),
        sums=aligned((PANEL_ROWS, filter_.group_size), dtype),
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
    active, states, packed = scratch.active, scratch.states, scratch.packed
    n_scores = count
    for done in range(0, count, len(states)):
        n_packed = min(len(states), count - done)
        for i in range(n_packed):
            prefetch(rows, active[min(done + i + _AHEAD, count - 1)])
            states[i].row = active[done + i]
            pack_with_error(filter_, rows, scales, states[i], packed[i], scratch.buffer)
        for i in range(n_packed):
            score_own_center(filter_, bounds, states[i], packed[i])
        for group in range(len(bounds.lower)):
            n_searched = _search_group(filter_, bounds, scratch, n_packed, group)
            n_scores += n_searched * filter_.group_size
        for i in range(n_packed):
            if _store_best(filter_, bounds, states[i]):
                recheck(rows, scales, filter_, bounds, states[i], packed[i])
    return n_scores


@inline
def _search_group(
    filter_: Filter, bounds: Bounds, scratch: Scratch, n_packed: int, group: int
) -> int:
    """Score one group against the packed rows that need it. Returns how many did."""
    indices, first = scratch.indices, group * filter_.group_size
    n_indices = list_open(bounds, scratch.states[:n_packed], group, indices)
    for done in range(0, n_indices, PANEL_ROWS):
        # Past ``n_indices`` lie stale indices, whose sums go unread.
        for offset in range(0, filter_.group_size, LANES):
            panel = np.uintp(first + offset) // np.uintp(LANES)
            sum_panel(filter_, scratch.packed, indices[done:], np.intp(panel), scratch.sums, offset)
        for i in range(min(PANEL_ROWS, n_indices - done)):
            state = scratch.states[np.uintp(indices[done + i])]
            to_beat = INFINITY if group == state.group else state.score
            found = _two_best(filter_, scratch.sums[i], state, first, filter_.group_size, to_beat)
            _update_best(filter_, bounds, state, group, found)
    return n_indices


@inline
def _scores_at(filter_: Filter, sums: np.ndarray, state: Any, offset: int, slot: int) -> Any:
    """A vector of a row's scores, from its sums at ``offset``, which are for ``slot`` onwards."""
    multipliers = load(filter_.multipliers, slot) * state.step
    scores = add_product(load(filter_.offsets, slot), as_floats(load(sums, offset)), multipliers)
    return scores + (state.norm if filter_.is_l2 else ZERO)


@inline
def _two_best(
    filter_: Filter, sums: np.ndarray, state: Any, first: int, n_slots: int, to_beat: np.float32
) -> Any:
    """A row's lowest score in the ``n_slots`` from ``first``, its slot, and the next lowest score.

    The last two are worked out only if the lowest is below ``to_beat``.
    """
    top_two = empty_top_two(ZERO)
    for offset in range(0, n_slots, LANES):
        scores = _scores_at(filter_, sums, state, offset, first + offset)
        top_two = update_top_two(top_two, scores, load(filter_.slot_numbers, offset))
    best, second, best_offsets = top_two
    lowest = least(best)
    if lowest >= to_beat:
        return lowest, -1, INFINITY
    tied_offsets = where_less(lowest, best, INFINITY, best_offsets)
    winner = least(tied_offsets)
    next_lowest = least(where_less(winner, tied_offsets, best, second))
    return lowest, first + np.intp(winner), next_lowest


@inline
def _update_best(filter_: Filter, bounds: Bounds, state: Any, group: int, found: Any) -> None:
    """Update a row's best centre and its lower bounds from what ``_two_best`` found in a group."""
    score, slot, next_score = found
    lower, error = bounds.lower[:, np.uintp(state.row)], error_bound_of(filter_, state)
    wins = score < state.score or slot == state.slot
    lower[np.uintp(group)] = lower_bound(filter_.is_l2, next_score if wins else score, error)
    if wins and slot != state.slot:
        # The best so far has lost, so its group's lower bound must now cover it.
        beaten = lower_bound(filter_.is_l2, state.score, error)
        lower[state.group] = min(lower[state.group], beaten)
        state.slot, state.group, state.score = slot, group, score
        state.upper = upper_bound(filter_.is_l2, score, error)


@inline
def _store_best(filter_: Filter, bounds: Bounds, state: Any) -> bool:
    """Store a row's label and upper bound. Returns whether another centre may be as near."""
    bounds.labels[np.uintp(state.row)] = filter_.slot_centers[np.uint32(state.slot)]
    bounds.upper[np.uintp(state.row)] = state.upper
    ambiguous = False
    for group in range(len(bounds.lower)):
        ambiguous |= may_hold_nearest(bounds, state, group)
    return ambiguous

"""Yinyang search in two stages, for CPUs that multiply int8 four times as fast as float32.

Groups are scored in int8, which gives a lower bound for each centre (``filter_int8``). The few that
may still be the nearest are then scored in float32, one by one, from the lowest bound up.

Late in a run, most rows need a few groups and no float32 score. If their bytes are cached, the rows
themselves are not read. Such a row's ``state.score`` stays infinite.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search import filter_int8
from gpukmeans.backends.cpu.search.bounds import BLOCK, Bounds, list_open, score_own_center
from gpukmeans.backends.cpu.search.error_bounds import error_bound_of, lower_bound, upper_bound
from gpukmeans.backends.cpu.search.filter import FAR, INFINITY, LANES, ROW_STATE, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_with_error, score_slot
from gpukmeans.backends.cpu.search.recheck import recheck
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.byte_tiles import BYTE_PANEL, BYTE_ROWS, byte_products
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import (
    greatest,
    lanes_less,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
)

SPEED_UP = 8
"""How many of its scores count as one in ``tasks``, which measures work in float32."""

_AHEAD = 2
_BATCH_BYTES = 1 << 18


class Scratch(NamedTuple):
    """One thread's scratch space."""

    active: np.ndarray
    """The indices of the rows to search."""
    states: np.ndarray
    """Shape (batch,), of ``ROW_STATE``."""
    packed: np.ndarray
    """Shape (batch, width), float32."""
    words: np.ndarray
    """Shape (batch, padded width / 4): the same rows in int8."""
    quantized: np.ndarray
    """Shape (batch,), of ``QUANTIZED_ROW``."""
    rivals: np.ndarray
    """Shape (batch,): each row's least lower bound among the centres that lost in float32."""
    indices: np.ndarray
    """The positions in the batch of the rows that need the current group."""
    sums: np.ndarray
    """Shape (BYTE_ROWS, BYTE_PANEL)."""
    lowers: np.ndarray
    """Shape (BYTE_PANEL,): one row's lower bounds in the current panel."""


def new_scratch(filter_: Filter) -> Scratch:
    width = filter_.centers.shape[1]
    # Enough rows to repay fetching a panel, yet few enough for their bytes to stay in level 2.
    n_packed = max(32, min(512, _BATCH_BYTES // width))
    return Scratch(
        active=np.empty(2 * BLOCK, np.intp),
        states=np.zeros(n_packed, ROW_STATE),
        packed=aligned((n_packed, width), np.float32),
        words=aligned((n_packed, filter_.int8.cached_words.shape[1]), np.int32),
        quantized=np.zeros(n_packed, filter_int8.QUANTIZED_ROW),
        rivals=np.zeros(n_packed, np.float32),
        indices=np.zeros(n_packed + BYTE_ROWS, np.intp),
        sums=aligned((BYTE_ROWS, BYTE_PANEL), np.int32),
        lowers=aligned((BYTE_PANEL,), np.float32),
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
    active, states, n_scores = scratch.active, scratch.states, 0
    for done in range(0, count, len(states)):
        n_packed = min(len(states), count - done)
        for i in range(n_packed):
            coming = active[min(done + i + _AHEAD, count - 1)]
            if _must_read(filter_, bounds, coming):
                prefetch(rows, coming)
            _start_row(rows, scales, filter_, bounds, scratch, i, active[done + i])
        for group in range(len(bounds.lower)):
            n_open = list_open(bounds, states[:n_packed], group, scratch.indices)
            if n_open:
                _search_group(rows, scales, filter_, bounds, scratch, n_open, group)
            n_scores += n_open * filter_.group_size
        for i, state in enumerate(states[:n_packed]):
            bounds.labels[np.uintp(state.row)] = filter_.slot_centers[np.uint32(state.slot)]
            bounds.upper[np.uintp(state.row)] = state.upper
            if scratch.rivals[i] < INFINITY and scratch.rivals[i] <= state.upper:
                recheck(rows, scales, filter_, bounds, state, scratch.packed[i])
    return count + n_scores // SPEED_UP


@inline
def _is_cached(filter_: Filter, row: int) -> bool:
    return filter_.int8.cached_rows.size > 0 and filter_.int8.cached_rows[np.uintp(row)].step > 0


@inline
def _must_read(filter_: Filter, bounds: Bounds, row: int) -> bool:
    """If a row's own centre has moved, a tight upper bound saves more than reading it costs."""
    own_drift = bounds.drift[np.uint32(bounds.labels[np.uintp(row)])]
    return own_drift > 0 or not _is_cached(filter_, row)


@inline
def _start_row(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: Scratch,
    i: int,
    row: int,
) -> None:
    """Put a row at position ``i`` of the batch, with its bytes, own slot and upper bound."""
    stage, state, at = filter_.int8, scratch.states[i], np.uintp(row)
    state.row, state.score, state.upper = row, INFINITY, bounds.upper[at]
    state.slot, scratch.rivals[i] = filter_.center_slots[np.uint32(bounds.labels[at])], INFINITY
    if _must_read(filter_, bounds, row):
        _read_row(rows, scales, filter_, bounds, state, scratch.packed[i])
    if _is_cached(filter_, row):
        _copy(stage.cached_words[at], scratch.words[i])
        scratch.quantized[i] = stage.cached_rows[at]
        return
    filter_int8.quantize_row(scratch.packed[i], scratch.words[i], scratch.quantized[i])
    if state.distance_error == INFINITY:  # The row is FAR, and must rule out no centre.
        scratch.quantized[i].error = FAR * FAR
    if stage.cached_rows.size:
        _copy(scratch.words[i], stage.cached_words[at])
        stage.cached_rows[at] = scratch.quantized[i]


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for j in range(0, len(source), LANES):
        store(target, j, load(source, j))


@subroutine
def _read_row(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    state: Any,
    packed_row: np.ndarray,
) -> None:
    """Pack a row in float32, and score its own centre."""
    pack_with_error(filter_, rows, scales, state, packed_row, packed_row)
    score_own_center(filter_, bounds, state, packed_row)


@inline
def _search_group(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: Scratch,
    n_open: int,
    group: int,
) -> None:
    """Score a group against the rows at ``scratch.indices[:n_open]``, and renew its bounds."""
    stage, indices, lower = filter_.int8, scratch.indices, bounds.lower[group]
    for position in indices[:n_open]:
        lower[np.uintp(scratch.states[np.uintp(position)].row)] = INFINITY
    for first in range(group * filter_.group_size, (group + 1) * filter_.group_size, BYTE_PANEL):
        panel = stage.panels[np.uintp(first) // np.uintp(BYTE_PANEL)]
        worst = greatest(maximum(load(stage.errors, first), load(stage.errors, first + LANES)))
        for done in range(0, n_open, BYTE_ROWS):
            # Past ``n_open`` lie stale indices, whose sums go unread.
            byte_products(scratch.words, indices, done, panel, scratch.sums)
            for r in range(min(BYTE_ROWS, n_open - done)):
                i: Any = np.uintp(indices[np.uintp(done + r)])
                state = scratch.states[i]
                bound = _panel_bound(stage, scratch, r, i, first, worst)
                if bound <= state.upper:
                    bound = _score_survivors(rows, scales, filter_, bounds, scratch, i, first)
                lower[np.uintp(state.row)] = min(lower[np.uintp(state.row)], bound)


@inline
def _panel_bound(
    stage: filter_int8.Int8Stage, scratch: Scratch, r: int, i: int, first: int, worst: np.float32
) -> Any:
    """A lower bound for row ``i`` and a whole panel, whose ``worst`` error spares it many roots.

    If that leaves the panel open, ``scratch.lowers`` gets a tighter bound for each slot.
    """
    row, sums = scratch.quantized[i], scratch.sums[r]
    low = filter_int8.scores_at(stage, load(sums, 0), row, first)
    high = filter_int8.scores_at(stage, load(sums, LANES), row, first + LANES)
    bound = filter_int8.lower_bound(least(minimum(low, high)), row, worst)
    if bound <= scratch.states[i].upper:
        for offset, scores in (0, low), (LANES, high):
            errors = load(stage.errors, first + offset)
            store(scratch.lowers, offset, filter_int8.lower_bound(scores, row, errors))
    return bound


@inline
def _score_survivors(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: Scratch,
    i: int,
    first: int,
) -> Any:
    """Score in float32 each slot that ``scratch.lowers`` leaves open. Returns the others' bound."""
    state = scratch.states[i]
    while True:
        low, high = load(scratch.lowers, 0), load(scratch.lowers, LANES)
        lowest = least(minimum(low, high))
        if lowest > state.upper or lowest == INFINITY:
            return lowest
        lane = lowest_bit(~(lanes_less(lowest, low) | lanes_less(lowest, high) << LANES))
        scratch.lowers[np.uintp(lane)] = INFINITY
        if first + lane != state.slot:
            if state.score == INFINITY:
                _read_row(rows, scales, filter_, bounds, state, scratch.packed[i])
            _update_best(filter_, bounds, scratch, i, first + lane)


@inline
def _update_best(filter_: Filter, bounds: Bounds, scratch: Scratch, i: int, slot: int) -> None:
    """Score one slot against row ``i``'s best so far. The loser's group must then cover it."""
    state = scratch.states[i]
    score, error = (
        score_slot(filter_, scratch.packed[i], state, slot),
        error_bound_of(filter_, state),
    )
    group = np.int32(np.uint32(slot) // np.uint32(filter_.group_size))
    if score < state.score:
        state.slot, state.upper = slot, upper_bound(True, score, error)
        state.score, score, state.group, group = score, state.score, group, state.group
    beaten, at = lower_bound(True, score, error), (np.uintp(group), np.uintp(state.row))
    bounds.lower[at] = min(bounds.lower[at], beaten)
    scratch.rivals[i] = min(scratch.rivals[i], beaten)

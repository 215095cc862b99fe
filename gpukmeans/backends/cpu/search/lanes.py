"""The search for narrow rows: one row in each lane of a vector, against centre after centre."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search import plain
from gpukmeans.backends.cpu.search.bounds import (
    SHRINK,
    SPAN,
    Bounds,
    overlaps,
    write_down,
)
from gpukmeans.backends.cpu.search.filters import score_lanes, stage_lanes
from gpukmeans.backends.cpu.search.floats import move_columns
from gpukmeans.backends.cpu.search.neighbors import four_slots, gap_at, sort_by_label
from gpukmeans.backends.cpu.search.podium import admit, empty_podium
from gpukmeans.backends.cpu.search.settle import exact_lower, exact_upper
from gpukmeans.backends.cpu.search.sieve import (
    ALL_LANES,
    INFINITY,
    LANES,
    ZERO,
    Sieve,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.simd.fetching import prefetch_picks
from gpukmeans.backends.cpu.simd.picks import pad
from gpukmeans.backends.cpu.simd.vectors import lanes_less, lowest_bit, magnitude, minimum, splat
from gpukmeans.backends.cpu.storage import aligned, round_up

TILE = 4
"""Centres that are scored together."""

_CLEAR_LEAD = np.float32(0.8)
"""A search stops where the best score is this share of the least that the rest could have."""


class Scratch(NamedTuple):
    active: np.ndarray
    by_label: np.ndarray
    """With ``ends``, room to sort the active rows, if the centres have lists of neighbours."""
    ends: np.ndarray
    columns: np.ndarray
    """A batch of rows, moved into the filter's frame."""
    words: np.ndarray
    """One vector of those, if the filter must round them."""
    exact: plain.Space


def new_scratch(sieve: Sieve) -> Scratch:
    n_columns, n_lists = len(sieve.origin), len(sieve.neighbors)
    # Sorting by label pays only if a span has a few vectors of rows for each.
    span = round_up(min(max(4 * SPAN, 64 * n_lists), 64 * SPAN), SPAN)
    batch = (7 if n_columns <= 32 else 3) * LANES  # Odd, so that columns do not evict each other.
    return Scratch(
        active=np.empty(span, np.intp),
        by_label=np.empty(span + LANES * n_lists if n_lists else 0, np.intp),
        ends=np.empty(n_lists, np.intp),
        columns=aligned((round_up(n_columns, 2), batch), np.float32),
        words=aligned((-(-n_columns // 2), LANES), np.int32),
        exact=plain.Space.of(sieve.is_l2, n_columns),
    )


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    active, size = scratch.active, scratch.columns.shape[1]
    if sieve.neighbors.size:
        count = sort_by_label(active[:count], bounds.labels, scratch.ends, scratch.by_label)
        active = scratch.by_label
    pad(active, count)
    n_close = n_scores = 0
    for done in range(0, count, size):
        picks = active[done : min(done + size, count + LANES - 1 & -LANES)]
        move_columns(sieve, rows, scales, picks, scratch.columns)
        for first in range(0, len(picks), LANES):
            prefetch_picks(rows, active[:count][done + size + first :][:LANES])
            label = bounds.labels[np.uintp(picks[first])]
            upper, lower, slots, n_slots = _find_limits(sieve, scratch, first, label)
            # Slots are in the centres' order.
            write_down(bounds.labels, picks, first, slots)
            write_down(bounds.lower[0], picks, first, (lower - upper) * SHRINK)
            n_scores += n_slots * LANES
            close = overlaps(upper, lower, count - done - first)
            while close:
                active[n_close] = picks[first + lowest_bit(close)]
                n_close, close = n_close + 1, close & close - 1
    _settle(rows, scales, sieve, bounds, scratch.exact, active[:n_close])
    return n_scores


@inline
def _find_limits(sieve: Sieve, scratch: Scratch, first: int, label: int) -> Any:
    """A vector of rows' bounds and best slots, and how many slots it took to find them."""
    staged, base, doubts = stage_lanes(sieve, scratch.columns, first, scratch.words)
    podium, done, listed = empty_podium(ZERO), 0, sieve.neighbors.size > 0
    entries = sieve.neighbors[np.uintp(label if listed else 0)]
    own = beyond = splat(INFINITY)  # Limits on the distance to the list's centre, and to its rest.
    while done < len(sieve.lines):
        slots = four_slots(entries, done) if listed else (done, done + 1, done + 2, done + 3)
        scores = score_lanes(sieve, staged, slots)
        for i in range(TILE):
            podium = admit(podium, scores[i], sieve.slot_numbers[np.uintp(slots[i])])
        done += TILE
        if listed:
            if done == TILE:
                own = upper_limit(sieve.is_l2, scores[0] + base, doubts)
            beyond = gap_at(entries, done) - own
            lead = beyond * magnitude(beyond) if sieve.is_l2 else beyond
            if lanes_less(podium[0] + base, lead * _CLEAR_LEAD) == ALL_LANES:
                break
    best, second, best_slots = podium
    lower = minimum(beyond * SHRINK, lower_limit(sieve.is_l2, second + base, doubts))
    return upper_limit(sieve.is_l2, best + base, doubts), lower, best_slots, done


@subroutine
def _settle(
    rows: np.ndarray,
    scales: np.ndarray,
    sieve: Sieve,
    bounds: Bounds,
    space: plain.Space,
    close: np.ndarray,
) -> None:
    for done in range(0, len(close), plain.BATCH):
        batch = close[done : done + plain.BATCH]
        for i, row in enumerate(batch):
            space.picks[i] = row
        plain.search_batch(rows, scales, bounds.centers, space, len(batch))
        for i, row in enumerate(batch):
            lead = exact_lower(sieve, space.found[1, i]) - exact_upper(sieve, space.found[0, i])
            bounds.lower[0, row] = lead * SHRINK
            bounds.labels[row] = np.int32(space.found[2, i])

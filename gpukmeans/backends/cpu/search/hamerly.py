"""Hamerly's search, for narrow rows: a row has one lower bound for all the other centres.

Hamerly, "Making k-means even faster" (2010). Only the margin between the two bounds is kept. A
vector holds one row in each lane, and is scored against centre after centre. With ``neighbors`` the
nearest centres come first, and the search may stop early.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search import brute_force
from gpukmeans.backends.cpu.search.bounds import BLOCK, SHRINK, Bounds, overlaps, store_at
from gpukmeans.backends.cpu.search.error_bounds import lower_bound, upper_bound
from gpukmeans.backends.cpu.search.filter import ALL_LANES, INFINITY, LANES, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_lanes, score_lanes
from gpukmeans.backends.cpu.search.filter_float32 import transform_columns
from gpukmeans.backends.cpu.search.neighbors import distance_at, four_slots, sort_by_label
from gpukmeans.backends.cpu.search.recheck import exact_lower, exact_upper
from gpukmeans.backends.cpu.search.top_two import empty_top_two, update_top_two
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.indices import pad_indices
from gpukmeans.backends.cpu.simd.prefetching import prefetch_rows
from gpukmeans.backends.cpu.simd.vectors import lanes_less, lowest_bit, magnitude, minimum, splat
from gpukmeans.backends.cpu.storage import round_up

TILE = 4
"""Centres that are scored together."""

_STOP_RATIO = np.float32(0.8)
"""A search stops early once the best score is below this fraction of the least that is left."""


class Scratch(NamedTuple):
    """One thread's scratch space."""

    active: np.ndarray
    """The indices of the rows to search."""
    by_label: np.ndarray
    """With ``ends``, room to sort the active rows, if the centres have lists of neighbours."""
    ends: np.ndarray
    columns: np.ndarray
    """Shape (d padded to even, batch): transformed rows, one in each column."""
    pairs: np.ndarray
    """Shape (d / 2, LANES): one vector of those rows in pairs of int16, if the filter quantises."""
    exact: brute_force.Scratch
    """For the recheck."""


def new_scratch(filter_: Filter) -> Scratch:
    n_columns, n_lists = len(filter_.origin), len(filter_.neighbors)
    # Sorting by label pays only if the active rows fill a few vectors for each label.
    capacity = round_up(min(max(4 * BLOCK, 64 * n_lists), 64 * BLOCK), BLOCK)
    batch = (7 if n_columns <= 32 else 3) * LANES  # Odd, so that columns do not evict each other.
    return Scratch(
        active=np.empty(capacity, np.intp),
        by_label=np.empty(capacity + LANES * n_lists if n_lists else 0, np.intp),
        ends=np.empty(n_lists, np.intp),
        columns=aligned((round_up(n_columns, 2), batch), np.float32),
        pairs=aligned((-(-n_columns // 2), LANES), np.int32),
        exact=brute_force.Scratch.of(filter_.is_l2, n_columns),
    )


def search(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: Scratch,
    count: int,
) -> int:
    """Give ``scratch.active[:count]`` exact labels and margins. Returns the number of scores."""
    active, batch_size = scratch.active, scratch.columns.shape[1]
    if filter_.neighbors.size:
        count = sort_by_label(active[:count], bounds.labels, scratch.ends, scratch.by_label)
        active = scratch.by_label
    pad_indices(active, count)
    n_ambiguous = n_scores = 0
    for done in range(0, count, batch_size):
        indices = active[done : min(done + batch_size, count + LANES - 1 & -LANES)]
        transform_columns(filter_, rows, scales, indices, scratch.columns)
        for first in range(0, len(indices), LANES):
            prefetch_rows(rows, active[:count][done + batch_size + first :][:LANES])
            label = bounds.labels[np.uintp(indices[first])]
            upper, lower, slots, n_slots = _find_bounds(filter_, scratch, first, label)
            # Slots are in the centres' order.
            store_at(bounds.labels, indices, first, slots)
            store_at(bounds.lower[0], indices, first, (lower - upper) * SHRINK)
            n_scores += n_slots * LANES
            ambiguous = overlaps(upper, lower, count - done - first)
            while ambiguous:
                active[n_ambiguous] = indices[first + lowest_bit(ambiguous)]
                n_ambiguous, ambiguous = n_ambiguous + 1, ambiguous & ambiguous - 1
    _recheck(rows, scales, filter_, bounds, scratch.exact, active[:n_ambiguous])
    return n_scores


@inline
def _find_bounds(filter_: Filter, scratch: Scratch, first: int, label: int) -> Any:
    """Score the vector of rows at column ``first``. With neighbour lists, all have this ``label``.

    Returns their upper bounds, lower bounds and best slots, and the number of slots scored.
    """
    packed, base, error = pack_lanes(filter_, scratch.columns, first, scratch.pairs)
    top_two, done, listed = empty_top_two(ZERO), 0, filter_.neighbors.size > 0
    entries = filter_.neighbors[np.uintp(label if listed else 0)]
    # An upper bound for the list's own centre, and a lower bound for those not yet scored.
    own = beyond = splat(INFINITY)
    while done < len(filter_.centers):
        slots = four_slots(entries, done) if listed else (done, done + 1, done + 2, done + 3)
        scores = score_lanes(filter_, packed, slots)
        for i in range(TILE):
            top_two = update_top_two(top_two, scores[i], filter_.slot_numbers[np.uintp(slots[i])])
        done += TILE
        if listed:
            if done == TILE:
                own = upper_bound(filter_.is_l2, scores[0] + base, error)
            beyond = distance_at(entries, done) - own
            score_beyond = beyond * magnitude(beyond) if filter_.is_l2 else beyond
            if lanes_less(top_two[0] + base, score_beyond * _STOP_RATIO) == ALL_LANES:
                break
    best, second, best_slots = top_two
    lower = minimum(beyond * SHRINK, lower_bound(filter_.is_l2, second + base, error))
    return upper_bound(filter_.is_l2, best + base, error), lower, best_slots, done


@subroutine
def _recheck(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    scratch: brute_force.Scratch,
    ambiguous: np.ndarray,
) -> None:
    """Give the ambiguous rows their labels and margins by brute force."""
    for done in range(0, len(ambiguous), brute_force.BATCH):
        batch = ambiguous[done : done + brute_force.BATCH]
        for i, row in enumerate(batch):
            scratch.indices[i] = row
        brute_force.search_batch(rows, scales, bounds.centers, scratch, len(batch))
        for i, row in enumerate(batch):
            lower = exact_lower(filter_, scratch.found[1, i])
            upper = exact_upper(filter_, scratch.found[0, i])
            bounds.lower[0, row] = (lower - upper) * SHRINK
            bounds.labels[row] = np.int32(scratch.found[2, i])

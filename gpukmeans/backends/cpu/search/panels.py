"""The search for wide rows and many centres: a batch of rows against each group that they need."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.bounds import (
    SPAN,
    Bounds,
    begin,
    consider,
    finish,
    is_open,
)
from gpukmeans.backends.cpu.search.filters import stage, sum_panel
from gpukmeans.backends.cpu.search.podium import admit, empty_podium
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import INFINITY, LANES, RECORD, ZERO, Sieve
from gpukmeans.backends.cpu.simd.fetching import prefetch
from gpukmeans.backends.cpu.simd.tiles import TILE_ROWS
from gpukmeans.backends.cpu.simd.vectors import add_product, as_floats, least, load, where_less
from gpukmeans.backends.cpu.storage import aligned

_AHEAD = 4


class Scratch(NamedTuple):
    active: np.ndarray
    records: np.ndarray
    staged: np.ndarray
    """A line for each record."""
    spare: np.ndarray
    picks: np.ndarray
    sums: np.ndarray


def new_scratch(sieve: Sieve) -> Scratch:
    width, word = sieve.lines.shape[1], sieve.lines.dtype.type
    # Enough rows to fill the tiles, yet few enough to stay in the level 2 cache.
    n_lines = max(24, min(192, 65536 // width))
    return Scratch(
        active=np.empty(2 * SPAN, np.intp),
        records=np.zeros(n_lines, RECORD),
        staged=aligned((n_lines, width), word),
        spare=aligned(sieve.spare.shape, np.float32),
        picks=np.zeros(n_lines + TILE_ROWS, np.intp),
        sums=aligned((TILE_ROWS, sieve.group_size), word),
    )


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    active, records, staged = scratch.active, scratch.records, scratch.staged
    n_scores = count
    for done in range(0, count, len(records)):
        n_lines = min(len(records), count - done)
        for line in range(n_lines):
            prefetch(rows, active[min(done + line + _AHEAD, count - 1)])
            records[line].row = active[done + line]
            stage(sieve, rows, scales, records[line], staged[line], scratch.spare)
        for line in range(n_lines):
            begin(sieve, bounds, records[line], staged[line])
        for group in range(len(bounds.lower)):
            n_scores += _search_group(sieve, bounds, scratch, n_lines, group) * sieve.group_size
        for line in range(n_lines):
            if finish(sieve, bounds, records[line]):
                settle(rows, scales, sieve, bounds, records[line], staged[line])
    return n_scores


@inline
def _search_group(sieve: Sieve, bounds: Bounds, scratch: Scratch, n_lines: int, group: int) -> int:
    picks, n_picks, first = scratch.picks, 0, group * sieve.group_size
    for line in range(n_lines):
        picks[np.uintp(n_picks)] = line
        n_picks += is_open(bounds, scratch.records[line], group)
    for done in range(0, n_picks, TILE_ROWS):
        # Past ``n_picks`` lie stale picks, whose sums go unread.
        for place in range(0, sieve.group_size, LANES):
            panel = np.uintp(first + place) // np.uintp(LANES)
            sum_panel(sieve, scratch.staged, picks[done:], np.intp(panel), scratch.sums, place)
        for line in range(min(TILE_ROWS, n_picks - done)):
            record = scratch.records[np.uintp(picks[done + line])]
            to_beat = INFINITY if group == record.group else record.score
            found = _two_best(sieve, scratch.sums[line], record, first, sieve.group_size, to_beat)
            consider(sieve, bounds, record, group, found)
    return n_picks


@inline
def _scores_at(sieve: Sieve, sums: np.ndarray, record: Any, place: int, slot: int) -> Any:
    """A vector of a row's scores, from its sums at ``place``, which are for ``slot`` onwards."""
    units = load(sieve.units, slot) * record.unit
    scores = add_product(load(sieve.offsets, slot), as_floats(load(sums, place)), units)
    return scores + (record.size if sieve.is_l2 else ZERO)


@inline
def _two_best(
    sieve: Sieve, sums: np.ndarray, record: Any, first: int, n_slots: int, to_beat: np.float32
) -> Any:
    """The lowest score of some slots. If that is below ``to_beat``, its slot and the next too."""
    podium = empty_podium(ZERO)
    for place in range(0, n_slots, LANES):
        scores = _scores_at(sieve, sums, record, place, first + place)
        podium = admit(podium, scores, load(sieve.slot_numbers, place))
    best, second, best_places = podium
    lowest = least(best)
    if lowest >= to_beat:
        return lowest, -1, INFINITY
    tied_places = where_less(lowest, best, INFINITY, best_places)
    winner = least(tied_places)
    next_lowest = least(where_less(winner, tied_places, best, second))
    return lowest, first + np.intp(winner), next_lowest

"""The search for wide rows and many centres: a batch of rows against each group that they need."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.bounds import Bounds, Scratch, begin, consider, finish, is_open
from gpukmeans.backends.cpu.search.filters import stage, sum_panel
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import INFINITY, LANES, ZERO, Sieve
from gpukmeans.backends.cpu.storage import prefetch
from gpukmeans.backends.cpu.tiles import TILE_ROWS
from gpukmeans.backends.cpu.vectors import (
    as_floats,
    least,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    where_less,
)

_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
_AHEAD = 4


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    records, staged, n_scores = scratch.records, scratch.staged, count
    for done in range(0, count, len(records)):
        n_lines = min(len(records), count - done)
        for line in range(n_lines):
            prefetch(rows, scratch.active[min(done + line + _AHEAD, count - 1)])
            records[line].row = scratch.active[done + line]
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
            found = two_best(sieve, scratch.sums[line], record, first, sieve.group_size, to_beat)
            consider(sieve, bounds, record, group, found)
    return n_picks


@inline
def scores_at(sieve: Sieve, sums: np.ndarray, record: Any, place: int, slot: int) -> Any:
    """A vector of a row's scores, from its sums at ``place``, which are for ``slot`` onwards."""
    units = load(sieve.units, slot) * splat(record.unit)
    scores = multiply_add(as_floats(load(sums, place)), units, load(sieve.offsets, slot))
    return scores + splat(record.size if sieve.power == 2 else ZERO)


@inline
def two_best(
    sieve: Sieve, sums: np.ndarray, record: Any, first: int, n_slots: int, to_beat: np.float32
) -> Any:
    """The lowest score of some slots. If that is below ``to_beat``, its slot and the next too."""
    best = second = infinity = splat(INFINITY)
    places = best_places = load(_LANE_NUMBERS, 0)
    for place in range(0, n_slots, LANES):
        scores = scores_at(sieve, sums, record, place, first + place)
        best_places = where_less(scores, best, places, best_places)
        second = minimum(second, maximum(best, scores))
        best = minimum(best, scores)
        places = places + splat(np.float32(LANES))
    lowest = least(best)
    if lowest >= to_beat:
        return lowest, -1, INFINITY
    tied_places = where_less(splat(lowest), best, infinity, best_places)
    winner = least(tied_places)
    next_lowest = least(where_less(splat(winner), tied_places, best, second))
    return lowest, first + np.intp(winner), next_lowest

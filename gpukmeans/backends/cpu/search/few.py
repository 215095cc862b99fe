"""The search for wide rows and few centres, each of which has a bound of its own.

A row that needs any score gets them all. Fresh bounds then let it rest for longer, which on images
halves the rows that are read.
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.bounds import (
    SPAN,
    Bounds,
    begin,
    overlaps,
    write_down,
)
from gpukmeans.backends.cpu.search.filters import score_sums, stage, stage_line, sum_lines
from gpukmeans.backends.cpu.search.podium import admit, empty_podium
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import (
    INFINITY,
    LANES,
    RECORD,
    ZERO,
    Sieve,
    doubts_for,
    length,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.lines import LINE_ROWS, aim
from gpukmeans.backends.cpu.simd.picks import pad
from gpukmeans.backends.cpu.simd.vectors import load, lowest_bit
from gpukmeans.backends.cpu.storage import aligned

TILE = 5
"""Centres that are scored together."""

_AHEAD = 2 * LINE_ROWS


class Scratch(NamedTuple):
    active: np.ndarray
    staged: np.ndarray
    spare: np.ndarray
    coming: np.ndarray
    sums: np.ndarray
    """For each slot, a vector of rows."""
    sizes_and_units: np.ndarray
    records: np.ndarray


def new_scratch(sieve: Sieve) -> Scratch:
    (n_slots, width), word = sieve.lines.shape, sieve.lines.dtype.type
    return Scratch(
        active=np.empty(2 * SPAN, np.intp),
        staged=aligned((LINE_ROWS, width), word),
        spare=aligned(sieve.spare.shape, np.float32),
        coming=np.zeros(LINE_ROWS + 1, np.intp),
        sums=aligned((n_slots, LANES), word),
        sizes_and_units=aligned((2, LANES), np.float32),
        records=np.zeros(1, RECORD),
    )


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    active, record, line = scratch.active[:count], scratch.records[0], scratch.staged[0]
    pad(scratch.active, count)
    for first in range(0, count, LANES):
        for lane in range(0, LANES, LINE_ROWS):
            _sum_tile(rows, scales, sieve, scratch, active, first, lane)
        close = _write_bounds(sieve, bounds, scratch, active, first)
        while close:
            record.row, close = active[first + lowest_bit(close)], close & close - 1
            stage(sieve, rows, scales, record, line, scratch.spare)
            begin(sieve, bounds, record, line)
            settle(rows, scales, sieve, bounds, record, line)
    return count * len(bounds.lower)


@inline
def _sum_tile(
    rows: np.ndarray,
    scales: np.ndarray,
    sieve: Sieve,
    scratch: Scratch,
    active: np.ndarray,
    first: int,
    lane: int,
) -> None:
    for i in range(LINE_ROWS):
        row = scratch.active[first + lane + i]
        size, unit = stage_line(
            sieve, rows, row, factor(scales, row), scratch.staged[i], scratch.spare
        )
        scratch.sizes_and_units[0, lane + i], scratch.sizes_and_units[1, lane + i] = size, unit
    aim(scratch.coming, rows, active, first + lane + _AHEAD, sieve.lines, len(sieve.lines) // TILE)
    for s in range(0, len(sieve.lines), TILE):
        slots = s, s + 1, s + 2, s + 3, s + 4
        sum_lines(sieve, scratch.staged, slots, scratch.sums, lane, scratch.coming)


@inline
def _write_bounds(
    sieve: Sieve, bounds: Bounds, scratch: Scratch, active: np.ndarray, first: int
) -> int:
    """Returns a bit for each row whose nearest centre is still in doubt."""
    sizes, units = load(scratch.sizes_and_units, 0), load(scratch.sizes_and_units, LANES)
    doubts, podium = doubts_for(sieve, length(sieve.is_l2, sizes), sizes), empty_podium(ZERO)
    for slot in range(len(bounds.lower)):
        scores = score_sums(sieve, load(scratch.sums, slot * LANES), slot, sizes, units)
        podium = admit(podium, scores, slot)
        write_down(bounds.lower[slot], active, first, lower_limit(sieve.is_l2, scores, doubts))
    best, second, slots = podium
    upper = upper_limit(sieve.is_l2, best, doubts)
    write_down(bounds.labels, active, first, slots)  # Slots are in the centres' order.
    write_down(bounds.upper, active, first, upper)
    for row in active[first : first + LANES]:
        bounds.lower[np.uint32(bounds.labels[np.uintp(row)]), np.uintp(row)] = INFINITY
    return overlaps(upper, lower_limit(sieve.is_l2, second, doubts), len(active) - first)

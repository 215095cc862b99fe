"""The search for wide rows and few centres, each of which has a bound of its own.

A row that needs any score gets them all. Fresh bounds then let it rest for longer, which on images
halves the rows that are read.
"""

import numpy as np

from gpukmeans.backends.cpu.search.bounds import Bounds, Scratch
from gpukmeans.backends.cpu.search.filters import stage, sum_panel
from gpukmeans.backends.cpu.search.panels import scores_at, two_best
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import (
    INFINITY,
    LANES,
    Sieve,
    doubts_of,
    lower_limit,
    lower_limits,
    upper_limit,
)
from gpukmeans.backends.cpu.storage import prefetch
from gpukmeans.backends.cpu.tiles import TILE_ROWS
from gpukmeans.backends.cpu.vectors import store


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    records, staged, sums, limits = scratch.records, scratch.staged, scratch.sums, scratch.margins
    k, n_slots = len(bounds.lower), sums.shape[1]
    for done in range(0, count, TILE_ROWS):
        n_lines = min(TILE_ROWS, count - done)
        for line in range(n_lines):
            coming = scratch.active[min(done + line + TILE_ROWS, count - 1)]
            prefetch(rows, coming)
            records[line].row = scratch.active[done + line]
            stage(sieve, rows, scales, records[line], staged[line], scratch.spare)
        for panel in range(len(sieve.panels)):
            sum_panel(sieve, staged, (0, 1, 2, 3, 4, 5), panel, sums, panel * LANES)
        for line in range(n_lines):
            record = records[line]
            row, doubts = np.uintp(record.row), doubts_of(sieve, record)
            for slot in range(0, n_slots, LANES):
                scores = scores_at(sieve, sums[line], record, slot, slot)
                store(limits, slot, lower_limits(sieve.power, scores, doubts))
            for slot in range(k):
                bounds.lower[slot, row] = limits[0, slot]
            score, best, next_score = two_best(sieve, sums[line], record, 0, n_slots, INFINITY)
            record.group, record.upper = best, upper_limit(sieve.power, score, doubts)
            bounds.lower[best, row] = INFINITY
            bounds.labels[row], bounds.upper[row] = best, record.upper  # Slots are in order.
            if lower_limit(sieve.power, next_score, doubts) <= record.upper:
                settle(rows, scales, sieve, bounds, record, staged[line])
    return count * k

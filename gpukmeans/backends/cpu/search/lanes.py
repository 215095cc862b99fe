"""The search for narrow rows: one row in each lane of a vector, against every centre."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search.bounds import Bounds, Scratch, begin
from gpukmeans.backends.cpu.search.filters import stage
from gpukmeans.backends.cpu.search.floats import moved_cell
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import (
    FAR,
    INFINITY,
    LANES,
    ONE,
    UNDERFLOW,
    ZERO,
    Sieve,
    length,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.storage import cell, factor
from gpukmeans.backends.cpu.tiles import TILE_ROWS, add_fused_square, add_magnitude, tile
from gpukmeans.backends.cpu.vectors import load, maximum, minimum, splat, store, where_less


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    columns, found, record = scratch.sums, scratch.margins, scratch.records[0]
    lower = bounds.lower[0]
    for done in range(0, count, columns.shape[1]):
        active = scratch.active[done : min(done + columns.shape[1], count)]
        _stage_columns(sieve, rows, scales, active, columns)
        _find_limits(sieve, columns, len(active), found)
        for i in range(len(active)):
            row = np.uintp(active[i])
            bounds.upper[row], lower[row] = found[0, i], found[1, i]
            bounds.labels[row] = np.int32(found[2, i])  # Slots are in the centres' order.
            if not found[0, i] < found[1, i]:
                record.row, bounds.labels[row] = row, min(bounds.labels[row], len(bounds.drift) - 1)
                stage(sieve, rows, scales, record, scratch.staged[0], scratch.spare)
                begin(sieve, bounds, record, scratch.staged[0])
                settle(rows, scales, sieve, bounds, record, scratch.staged[0])
    return count * sieve.group_size


@inline
def _stage_columns(
    sieve: Sieve, rows: np.ndarray, scales: np.ndarray, active: np.ndarray, columns: np.ndarray
) -> None:
    for j in range(rows.shape[1]):
        column = columns[j]
        if sieve.short_origin.size:
            origin = sieve.short_origin[j]
            for i in range(len(active)):
                column[i] = np.float32(cell(rows, active[i], j)) - origin
        elif scales.size or sieve.zoom != 1:
            for i in range(len(active)):
                column[i] = moved_cell(sieve, rows, active[i], factor(scales, active[i]), j)
        else:
            origin = sieve.origin[j]
            for i in range(len(active)):
                column[i] = cell(rows, active[i], j) - origin


@subroutine
def _find_limits(sieve: Sieve, columns: np.ndarray, count: int, found: np.ndarray) -> None:
    """For each row: its upper bound, its lower bound, and its best slot."""
    power, share, share_of_length = sieve.power, sieve.shares[0], sieve.shares[1]
    for first in range(0, count, LANES):
        if power == 2:
            _score_all(add_fused_square, sieve.lines, columns, first, found)
        else:
            _score_all(add_magnitude, sieve.lines, columns, first, found)
    best, second, sizes = found[0], found[1], found[3]
    for i in range(-(-count // LANES) * LANES):
        row_length = length(power, sizes[i])
        doubts = share, share_of_length * row_length + UNDERFLOW, ZERO
        best[i] = upper_limit(power, best[i], doubts) if row_length < FAR else INFINITY
        second[i] = lower_limit(power, second[i], doubts)


@inline
def _score_all(add_term: Any, lines: Any, columns: np.ndarray, first: int, found: Any) -> None:
    n_columns, stride = columns.shape
    zero = sizes = slots = best_slots = splat(ZERO)
    best = second = splat(INFINITY)
    for j in range(n_columns):
        sizes = add_term(sizes, load(columns, j * stride + first), zero)
    for s in range(0, len(lines), TILE_ROWS):
        picks = s, s + 1, s + 2, s + 3, s + 4, s + 5
        for scores in tile(add_term, lines, picks, columns, first, stride, n_columns):
            best_slots = where_less(scores, best, slots, best_slots)
            second = minimum(second, maximum(best, scores))
            best = minimum(best, scores)
            slots = slots + splat(ONE)
    for line, vector in enumerate((best, second, best_slots, sizes)):
        store(found, line * found.shape[1] + first, vector)

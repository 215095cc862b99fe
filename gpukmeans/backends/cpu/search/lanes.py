"""The search for narrow rows: one row in each lane of a vector, against every centre."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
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
)
from gpukmeans.backends.cpu.storage import cell, factor, prefetch
from gpukmeans.backends.cpu.tiles import TILE_ROWS, add_fused_square, add_magnitude, tile
from gpukmeans.backends.cpu.vectors import (
    lanes_less,
    load,
    maximum,
    minimum,
    root,
    splat,
    store,
    where_less,
)

_UPPER, _LOWER, _SLOT = range(3)


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    columns, found, record = scratch.sums, scratch.margins, scratch.records[0]
    labels, upper, lower, size = bounds.labels, bounds.upper, bounds.lower[0], columns.shape[1]
    for done in range(0, count, size):
        active = scratch.active[done : min(done + size, count)]
        _stage_columns(sieve, rows, scales, active, columns)
        any_close = False
        for first in range(0, len(active), LANES):
            for coming in range(done + size + first, min(done + size + first + LANES, count)):
                prefetch(rows, scratch.active[np.uintp(coming)])
            any_close |= _find_limits(sieve, columns, first, found)
        for i in range(len(active)):
            row = np.uintp(active[i])
            upper[row], lower[row] = found[_UPPER, i], found[_LOWER, i]
            labels[row] = np.int32(found[_SLOT, i])  # Slots are in the centres' order.
        for i in range(len(active) if any_close else 0):
            if not found[_UPPER, i] < found[_LOWER, i]:
                record.row = row = active[i]
                labels[row] = min(labels[row], len(bounds.drift) - 1)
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


@inline
def _find_limits(sieve: Sieve, columns: np.ndarray, first: int, found: np.ndarray) -> bool:
    """Fill in a vector of rows' bounds and best slots. Returns whether any bounds overlap."""
    if sieve.power == 2:
        best, second, slots, sizes = _score_all(add_fused_square, sieve.lines, columns, first)
        best, second, sizes = root(best), root(second), root(sizes)
    else:
        best, second, slots, sizes = _score_all(add_magnitude, sieve.lines, columns, first)
    # These are ``upper_limit`` and ``lower_limit``, for scores with no doubt of their own.
    doubts = sizes * splat(sieve.shares[1]) + splat(UNDERFLOW)
    upper = best * splat(ONE + sieve.shares[0]) + doubts
    upper = where_less(maximum(best, sizes), splat(FAR), upper, splat(INFINITY))
    lower = second * splat(ONE - sieve.shares[0]) - doubts
    for line, vector in enumerate((upper, lower, slots)):
        store(found, line * found.shape[1] + first, vector)
    return lanes_less(upper, lower) != (1 << LANES) - 1


@inline
def _score_all(add_term: Any, lines: Any, columns: np.ndarray, first: int) -> Any:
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
    return best, second, best_slots, sizes

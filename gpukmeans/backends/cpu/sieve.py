"""The float32 filter: quick scores, and the limits that they set on the true distances.

Rows and centres are first moved by an origin amid the data, which keeps their digits, and scaled
by a power of two, which keeps their range. With x and c so moved, eps = 2^-24, and m additions in
the longest chain of a sum:

* Rounding x and c moves a distance by at most eps (|x| + |c|) <= eps (2 |x| + |x - c|).
* A sum over the differences is off by at most (m + 3) eps of itself.
* The form |x|^2 + |c|^2 - 2 x.c is off by at most (m + 8) eps (4 |x|^2 + |x - c|^2), since
  2 |x| |c| <= 3 |x|^2 + |x - c|^2.

The limits below allow for more than that, which also covers their own rounding and the reference's.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine
from gpukmeans.backends.cpu.storage import cell
from gpukmeans.backends.cpu.tiles import FUSED_SQUARES, MAGNITUDES, PRODUCTS, add_term, tile
from gpukmeans.backends.cpu.vectors import (
    least,
    load,
    maximum,
    minimum,
    splat,
    total,
    where_less,
)

LANES = 16
EPSILON = 2.0**-24

INFINITY = np.float32(np.inf)
_ZERO, _ONE = np.float32(0), np.float32(1)
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
_ROUNDING = np.float32(3 * EPSILON)
_UNDERFLOW = np.float32(1e-17)

# Beyond these sizes, float32 could overflow. Such a row is left to the reference. Such a centre is
# replaced by a nearer one, whose scores still set lower limits, but never an upper one.
_LARGEST_CELL = 1e15
_FAR = np.float32(1e14)


class Sieve(NamedTuple):
    """The centres as the filter sees them. Each has a slot; slots in a row form a group."""

    term: int
    """``MAGNITUDES``, or what panels add up for a Euclidean distance."""
    error: np.float32
    """The relative error of a score."""
    group_size: int
    """1, or whole panels."""
    origin: np.ndarray
    short_origin: np.ndarray
    """The origin as float32, or empty if rows cannot be moved in float32 alone."""
    zoom: float
    slot_centers: np.ndarray
    """The centre in each slot, or -1."""
    center_slots: np.ndarray
    lines: np.ndarray
    """A line for each slot, padded with zeros to whole pairs of vectors."""
    panels: np.ndarray
    offsets: np.ndarray
    """What each slot adds to a panel's sum: |c|^2 or 0, or infinity if the slot is vacant."""


@kernel
def place_centers(sieve: Sieve, centers: np.ndarray) -> None:
    for center in range(len(centers)):
        slot, square = sieve.center_slots[center], 0.0
        for j in range(centers.shape[1]):
            moved = (centers[center, j] - sieve.origin[j]) * sieve.zoom
            sieve.lines[slot, j] = min(max(moved, -_LARGEST_CELL), _LARGEST_CELL)
        if sieve.group_size > 1:
            multiplier = np.float32(-2 if sieve.term == PRODUCTS else 1)
            for j in range(centers.shape[1]):
                sieve.panels[slot // LANES, j, slot % LANES] = sieve.lines[slot, j] * multiplier
                square += np.float64(sieve.lines[slot, j]) ** 2
            sieve.offsets[slot] = square if sieve.term == PRODUCTS else 0.0


@inline
def stage(
    sieve: Sieve, rows: np.ndarray, row: int, scale: float, staged: np.ndarray, line: int
) -> None:
    """Write a row to ``staged[line]`` as the filter sees it."""
    if sieve.short_origin.size:
        for j in range(rows.shape[1]):
            staged[np.uintp(line), j] = np.float32(cell(rows, row, j)) - sieve.short_origin[j]
    else:
        for j in range(rows.shape[1]):
            moved = np.float64(cell(rows, row, j)) * scale - sieve.origin[j]
            staged[np.uintp(line), j] = moved * sieve.zoom


@inline
def _sum_pair(term: int, staged: np.ndarray, line: int, lines: np.ndarray, slot: int) -> Any:
    zero = even = odd = even_size = odd_size = splat(_ZERO)
    width = lines.shape[1]
    for j in range(0, width, 2 * LANES):
        x, y = load(staged, line * width + j), load(staged, line * width + j + LANES)
        even = add_term(term, even, x, load(lines, slot * width + j))
        odd = add_term(term, odd, y, load(lines, slot * width + j + LANES))
        even_size, odd_size = add_term(term, even_size, x, zero), add_term(term, odd_size, y, zero)
    return total(even + odd), total(even_size + odd_size)


@inline
def score_slot(sieve: Sieve, staged: np.ndarray, line: int, slot: int) -> Any:
    """A staged row's score for one slot, and its size: its score for the origin."""
    if sieve.term == MAGNITUDES:
        return _sum_pair(MAGNITUDES, staged, line, sieve.lines, slot)
    return _sum_pair(FUSED_SQUARES, staged, line, sieve.lines, slot)


@subroutine
def score_group(sieve: Sieve, staged: np.ndarray, picks: Any, group: int, sums: np.ndarray) -> None:
    """Fill ``sums`` for six staged rows and a group of whole panels."""
    for slot in range(0, sieve.group_size, LANES):
        panel = (group * sieve.group_size + slot) // LANES
        if sieve.term == PRODUCTS:
            tile(PRODUCTS, staged, picks, sieve.panels, panel, sums, slot)
        elif sieve.term == FUSED_SQUARES:
            tile(FUSED_SQUARES, staged, picks, sieve.panels, panel, sums, slot)
        else:
            tile(MAGNITUDES, staged, picks, sieve.panels, panel, sums, slot)


@inline
def two_best(sieve: Sieve, sums: np.ndarray, line: int, group: int, size: np.float32) -> Any:
    """From one line of ``score_group``: the lowest score, its slot, and the next lowest."""
    first = group * sieve.group_size
    best = second = infinity = splat(INFINITY)
    places = best_places = load(_LANE_NUMBERS, 0)
    for place in range(0, sieve.group_size, LANES):
        scores = load(sums, line * sums.shape[1] + place) + load(sieve.offsets, first + place)
        best_places = where_less(scores, best, places, best_places)
        second = minimum(second, maximum(best, scores))
        best = minimum(best, scores)
        places = places + splat(np.float32(LANES))
    lowest = least(best)
    tied_places = where_less(splat(lowest), best, infinity, best_places)
    winner = least(tied_places)
    next_lowest = least(where_less(splat(winner), tied_places, best, second))
    shared = size if sieve.term == PRODUCTS else _ZERO
    return lowest + shared, first + np.intp(winner), next_lowest + shared


@inline
def is_in_range(sieve: Sieve, size: np.float32) -> np.bool_:
    return size < (_FAR if sieve.term == MAGNITUDES else _FAR * _FAR)


@inline
def doubt(sieve: Sieve, size: np.float32) -> Any:
    """How far a row's size may put off its scores, and then its distances."""
    length = size if sieve.term == MAGNITUDES else np.sqrt(size)
    in_score = np.float32(4) * sieve.error * size if sieve.term == PRODUCTS else _ZERO
    return in_score, _ROUNDING * length + _UNDERFLOW


@inline
def lower_limit(sieve: Sieve, score: np.float32, doubts: Any) -> np.float32:
    distance = score if sieve.term == MAGNITUDES else np.sqrt(max(score - doubts[0], _ZERO))
    return distance * (_ONE - sieve.error) - doubts[1]


@inline
def upper_limit(sieve: Sieve, score: np.float32, doubts: Any) -> np.float32:
    distance = score if sieve.term == MAGNITUDES else np.sqrt(max(score + doubts[0], _ZERO))
    return distance * (_ONE + sieve.error) + doubts[1] if distance < _FAR else INFINITY

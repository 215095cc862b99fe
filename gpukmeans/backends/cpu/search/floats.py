"""The float32 filter. With eps = 2^-24, and m columns:

* Rounding x and c moves a distance by at most eps (|x| + |c|).
* A sum over the differences is off by at most (m + 3) eps of itself. Where it is split among
  lanes, m is its longest chain of additions.
* |x|^2 + |c|^2 - 2 x.c is off by at most (m + 8) eps (4 |x|^2 + |x - c|^2), since
  2 |x| |c| <= 3 |x|^2 + |x - c|^2.
"""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.sieve import (
    EPSILON,
    LANES,
    LARGEST_CELL,
    ONE,
    ZERO,
    Sieve,
    doubts_for,
    length,
)
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.columns import copy_columns, factors_at
from gpukmeans.backends.cpu.simd.lines import line_magnitudes, line_squares
from gpukmeans.backends.cpu.simd.tiles import (
    panel_fused_squares,
    panel_magnitudes,
    panel_products,
    store_tile,
)
from gpukmeans.backends.cpu.simd.vectors import add_fused_square, add_magnitude, load, splat, total


def error_shares(longest_sum: int, products: bool) -> list[float]:
    share = math.expm1((longest_sum + 16) * EPSILON)
    return [share, 3 * EPSILON, 4 * share if products else 0]


@inline
def moved_center(sieve: Sieve, centers: np.ndarray, center: int, j: int) -> float:
    moved = (cell(centers, center, j) - sieve.origin[j]) * sieve.zoom
    return min(max(moved, -LARGEST_CELL), LARGEST_CELL)


@inline
def _moved(sieve: Sieve, x: Any, scale: Any, j: int) -> Any:
    return (x * scale - sieve.origin[np.uintp(j)]) * sieve.zoom


@inline
def move_columns(
    sieve: Sieve, rows: np.ndarray, scales: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    """Write some rows to ``out[:, : len(picks)]`` as the filter sees them."""
    if sieve.short_origin.size:
        copy_columns(rows, picks, ZERO, _short_column, sieve.short_origin, out)
    else:
        copy_columns(rows, picks, 0.0, _long_column, (sieve, scales), out)


@inline
def _short_column(column: Any, origin: np.ndarray, picks: np.ndarray, first: int, j: int) -> Any:
    return column - origin[np.uintp(j)]


@inline
def _long_column(column: Any, frame: Any, picks: np.ndarray, first: int, j: int) -> Any:
    return _moved(frame[0], column, factors_at(frame[1], picks, first), j)


@inline
def move_row(sieve: Sieve, rows: np.ndarray, row: int, scale: float, out: np.ndarray) -> None:
    """Write a row as the filter sees it."""
    if sieve.short_origin.size:
        for j in range(rows.shape[1]):
            out[j] = np.float32(cell(rows, row, j)) - sieve.short_origin[j]
    else:
        for j in range(rows.shape[1]):
            out[j] = _moved(sieve, np.float64(cell(rows, row, j)), scale, j)


@inline
def size_of(sieve: Sieve, line: np.ndarray) -> Any:
    zero = even = odd = splat(ZERO)
    for j in range(0, len(line), 2 * LANES):
        even = _add_term(sieve, even, load(line, j), zero)
        odd = _add_term(sieve, odd, load(line, j + LANES), zero)
    return total(even + odd)


def place(sieve: Sieve, centers: np.ndarray, center: int) -> None:
    slot, square = sieve.center_slots[center], 0.0
    line = sieve.lines[slot]
    for j in range(centers.shape[1]):
        line[j] = moved_center(sieve, centers, center, j)
    if sieve.panels.size and sieve.is_l2:
        for j in range(centers.shape[1]):
            square += np.float64(line[j]) * line[j]
    sieve.units[slot], sieve.offsets[slot] = -2 if sieve.is_l2 else 1, square


def stage_line(
    sieve: Sieve, rows: np.ndarray, row: int, scale: float, line: np.ndarray, spare: np.ndarray
) -> Any:
    move_row(sieve, rows, row, scale, line)
    return size_of(sieve, line), ONE


def score_slot(sieve: Sieve, line: np.ndarray, record: Any, slot: int) -> Any:
    even = odd = splat(ZERO)
    first = slot * len(line)
    for j in range(0, len(line), 2 * LANES):
        even = _add_term(sieve, even, load(line, j), load(sieve.lines, first + j))
        odd = _add_term(sieve, odd, load(line, j + LANES), load(sieve.lines, first + j + LANES))
    return total(even + odd)


def sum_panel(
    sieve: Sieve, staged: np.ndarray, picks: Any, panel: int, sums: np.ndarray, place: int
) -> None:
    if sieve.is_l2:
        store_tile(panel_products, staged, picks, sieve.panels, panel, sums, place)
    else:
        store_tile(panel_magnitudes, staged, picks, sieve.panels, panel, sums, place)


def sum_lines(
    sieve: Sieve, staged: np.ndarray, slots: Any, sums: np.ndarray, lane: int, coming: np.ndarray
) -> None:
    if sieve.is_l2:
        line_squares(staged, sieve.lines, slots, sums, lane, coming)
    else:
        line_magnitudes(staged, sieve.lines, slots, sums, lane, coming)


def score_sums(sieve: Sieve, sums: Any, slot: int, sizes: Any, units: Any) -> Any:
    return sums


@inline
def lane_lengths(sieve: Sieve, columns: np.ndarray, first: int) -> Any:
    zero = even = odd = splat(ZERO)
    for j in range(0, len(columns), 2):
        even = _add_term(sieve, even, load(columns, j * columns.shape[1] + first), zero)
        odd = _add_term(sieve, odd, load(columns, (j + 1) * columns.shape[1] + first), zero)
    return length(sieve.is_l2, even + odd)


def stage_lanes(sieve: Sieve, columns: np.ndarray, first: int, words: np.ndarray) -> Any:
    return (columns, first), ZERO, doubts_for(sieve, lane_lengths(sieve, columns, first), ZERO)


def score_lanes(sieve: Sieve, staged: Any, slots: Any) -> Any:
    (columns, first), n_columns = staged, len(sieve.origin)
    if sieve.is_l2:
        return panel_fused_squares(sieve.lines, slots, columns, first, columns.shape[1], n_columns)
    return panel_magnitudes(sieve.lines, slots, columns, first, columns.shape[1], n_columns)


@inline
def _add_term(sieve: Sieve, sums: Any, x: Any, c: Any) -> Any:
    return add_fused_square(sums, x, c) if sieve.is_l2 else add_magnitude(sums, x, c)

"""The float32 filter. With eps = 2^-24, and m columns:

* Rounding x and c moves a distance by at most eps (|x| + |c|).
* A sum over the differences is off by at most (m + 3) eps of itself.
* |x|^2 + |c|^2 - 2 x.c is off by at most (m + 8) eps (4 |x|^2 + |x - c|^2), since
  2 |x| |c| <= 3 |x|^2 + |x - c|^2.
"""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.sieve import EPSILON, LANES, LARGEST_CELL, ONE, ZERO, Sieve
from gpukmeans.backends.cpu.storage import cell
from gpukmeans.backends.cpu.tiles import add_fused_square, add_magnitude, add_product, store_tile
from gpukmeans.backends.cpu.vectors import load, splat, total


def error_shares(n_columns: int, products: bool) -> list[float]:
    share = math.expm1((n_columns + 16) * EPSILON)
    return [share, 3 * EPSILON, 4 * share if products else 0]


@inline
def moved_center(sieve: Sieve, centers: np.ndarray, center: int, j: int) -> float:
    moved = (cell(centers, center, j) - sieve.origin[j]) * sieve.zoom
    return min(max(moved, -LARGEST_CELL), LARGEST_CELL)


@inline
def moved_cell(sieve: Sieve, rows: np.ndarray, row: int, scale: float, j: int) -> np.float32:
    return np.float32((np.float64(cell(rows, row, j)) * scale - sieve.origin[j]) * sieve.zoom)


@inline
def move_row(sieve: Sieve, rows: np.ndarray, row: int, scale: float, out: np.ndarray) -> Any:
    """Write a row as the filter sees it, and return its size."""
    if sieve.short_origin.size:
        for j in range(rows.shape[1]):
            out[j] = np.float32(cell(rows, row, j)) - sieve.short_origin[j]
    else:
        for j in range(rows.shape[1]):
            out[j] = moved_cell(sieve, rows, row, scale, j)
    zero = even = odd = splat(ZERO)
    for j in range(0, len(out), 2 * LANES):
        even = _add_term(sieve, even, load(out, j), zero)
        odd = _add_term(sieve, odd, load(out, j + LANES), zero)
    return total(even + odd)


def place(sieve: Sieve, centers: np.ndarray, center: int, spare: np.ndarray) -> None:
    slot, square = sieve.center_slots[center], 0.0
    line = sieve.lines[slot]
    for j in range(centers.shape[1]):
        line[j] = moved_center(sieve, centers, center, j)
    if sieve.panels.size and sieve.power == 2:
        for j in range(centers.shape[1]):
            square += np.float64(line[j]) * line[j]
    sieve.units[slot], sieve.offsets[slot] = -2 if sieve.power == 2 else 1, square


def stage(
    sieve: Sieve, rows: np.ndarray, row: int, scale: float, line: np.ndarray, spare: np.ndarray
) -> Any:
    return move_row(sieve, rows, row, scale, line), ONE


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
    if sieve.power == 2:
        store_tile(add_product, staged, picks, sieve.panels, panel, sums, place)
    else:
        store_tile(add_magnitude, staged, picks, sieve.panels, panel, sums, place)


@inline
def _add_term(sieve: Sieve, sums: Any, x: Any, c: Any) -> Any:
    return add_fused_square(sums, x, c) if sieve.power == 2 else add_magnitude(sums, x, c)

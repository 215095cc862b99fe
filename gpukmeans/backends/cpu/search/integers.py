"""The int16 filter, which AVX2 and AVX-512 multiply twice as fast as float32. Euclidean only.

Each row and each centre is rounded to whole multiples of a unit of its own. The products of those
are exact, so the main error is how far the rounding moved them:

* a row of bytes not at all, and another row by at most half a unit in each column;
* a centre by an amount that ``place`` measures.

What is left is a few float32 roundings in |x|^2 + |c|^2 - 2 x.c.
"""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, unordered
from gpukmeans.backends.cpu.search.floats import lane_lengths, move_row, moved_center, size_of
from gpukmeans.backends.cpu.search.sieve import (
    CENTERS,
    DISTANCE,
    EPSILON,
    FAR,
    LANES,
    LENGTH,
    ONE,
    UNDERFLOW,
    Sieve,
    doubts_for,
)
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.lines import line_products
from gpukmeans.backends.cpu.simd.tiles import panel_products, store_tile
from gpukmeans.backends.cpu.simd.vectors import (
    add_product,
    as_floats,
    load,
    maximum,
    round_into_pairs,
    splat,
    store,
    total,
)

MOST_COLUMNS = 2048
"""The error grows with the width, and beyond this leaves too many close calls."""

_ROW_LENGTH = 32700
"""In units. Rounding leaves it under the largest int16, and so each cell too."""
_LARGEST_INT16 = 32767
_ARITHMETIC = 16 * EPSILON


def error_shares(n_columns: int, exact_rows: bool) -> list[float]:
    """The shares before any centre is placed."""
    of_row = 0 if exact_rows else 0.51 * math.sqrt(n_columns) / _ROW_LENGTH
    return [_ARITHMETIC, of_row + 3 * EPSILON, 4 * _ARITHMETIC, 0]


def place(sieve: Sieve, centers: np.ndarray, center: int) -> None:
    slot, n_columns, spare = sieve.center_slots[center], centers.shape[1], sieve.spare
    for j in range(n_columns):
        spare[j] = moved_center(sieve, centers, center, j)
    largest, square = _largest_and_square(spare)
    # As long as it can be, in units, with no cell past int16 and no product with a row past int32.
    row_length = 255 * math.sqrt(n_columns) if sieve.byte_origin.size else _LARGEST_INT16
    unit = max(largest / _ROW_LENGTH, math.sqrt(square) * row_length / 2.14e9)
    unit = np.float32(max(unit, UNDERFLOW / 1024))
    cells = sieve.lines[slot].view(np.int16)
    _round_to(cells, spare, unit)
    rounded_square, error_square = _rounded_and_lost(cells, spare, unit)
    sieve.units[slot], sieve.offsets[slot] = -2 * unit, rounded_square
    # Errors below UNDERFLOW are allowed for already.
    share = np.float32(1.01 * (math.sqrt(error_square) - UNDERFLOW / 4) / math.sqrt(square or 1))
    if share > sieve.shares[CENTERS]:
        growth = (share - sieve.shares[CENTERS]) * np.float32(1.01)
        sieve.shares[DISTANCE] += growth
        sieve.shares[LENGTH] += growth
        sieve.shares[CENTERS] += growth


def stage_line(
    sieve: Sieve, rows: np.ndarray, row: int, scale: float, line: np.ndarray, spare: np.ndarray
) -> Any:
    cells, measures = line.view(np.int16), sieve.measures[np.uintp(row)]
    is_new, unit = measures[1] == 0, measures[1]
    if sieve.byte_origin.size:
        for j in range(rows.shape[1]):
            cells[j] = np.int16(cell(rows, row, j)) - sieve.byte_origin[j]
        unit = ONE
    else:
        move_row(sieve, rows, row, scale, spare)
        if is_new:
            size = size_of(sieve, spare)
            if not size < FAR * FAR:
                return size, ONE
            unit = _unit_for(np.sqrt(size))
        _round_to(cells, spare, unit)
    if is_new:
        measures[0], measures[1] = np.float32(_product(line, line, 0)) * unit * unit, unit
    return measures[0], unit


def score_slot(sieve: Sieve, line: np.ndarray, record: Any, slot: int) -> Any:
    product = np.float32(_product(line, sieve.lines, slot * len(line)))
    return product * (sieve.units[slot] * record.unit) + sieve.offsets[slot] + record.size


def sum_panel(
    sieve: Sieve, staged: np.ndarray, picks: Any, panel: int, sums: np.ndarray, place: int
) -> None:
    store_tile(panel_products, staged, picks, sieve.panels, panel, sums, place)


def sum_lines(
    sieve: Sieve, staged: np.ndarray, slots: Any, sums: np.ndarray, lane: int, coming: np.ndarray
) -> None:
    line_products(staged, sieve.lines, slots, sums, lane, coming)


def score_sums(sieve: Sieve, sums: Any, slot: int, sizes: Any, units: Any) -> Any:
    return _less_size(sieve, sums, slot, units) + sizes


def stage_lanes(sieve: Sieve, columns: np.ndarray, first: int, words: np.ndarray) -> Any:
    lengths, stride = lane_lengths(sieve, columns, first), columns.shape[1]
    units, squares = _unit_for(lengths), splat(np.int32(0))
    per_unit = ONE / units
    for j in range(len(words)):
        even, odd = (
            load(columns, 2 * j * stride + first),
            load(columns, (2 * j + 1) * stride + first),
        )
        pairs = round_into_pairs(even * per_unit, odd * per_unit)
        store(words, j * LANES, pairs)
        squares = add_product(squares, pairs, pairs)
    sizes = as_floats(squares) * units * units
    return (words, units), sizes, doubts_for(sieve, lengths, sizes)


def score_lanes(sieve: Sieve, staged: Any, slots: Any) -> Any:
    words, units = staged
    a, b, c, d = panel_products(sieve.lines, slots, words, 0, LANES, len(words))
    return (
        _less_size(sieve, a, slots[0], units),
        _less_size(sieve, b, slots[1], units),
        _less_size(sieve, c, slots[2], units),
        _less_size(sieve, d, slots[3], units),
    )


@inline
def _less_size(sieve: Sieve, sums: Any, slot: int, units: Any) -> Any:
    place = np.uintp(slot)
    return add_product(sieve.offsets[place], as_floats(sums), units * sieve.units[place])


@inline
def _unit_for(row_length: Any) -> Any:
    return maximum(row_length, UNDERFLOW) * np.float32(1 / _ROW_LENGTH)


@inline
def _product(line: np.ndarray, others: np.ndarray, first: int) -> Any:
    # Two sums, so that neither addition waits for the other.
    even = odd = splat(np.int32(0))
    for j in range(0, len(line), 2 * LANES):
        even = add_product(even, load(line, j), load(others, first + j))
        odd = add_product(odd, load(line, j + LANES), load(others, first + j + LANES))
    return total(even + odd)


@inline
def _round_to(cells: np.ndarray, values: np.ndarray, unit: np.float32) -> None:
    per_unit = ONE / unit
    for j in range(len(values)):
        cells[j] = np.int32(np.rint(values[j] * per_unit))


@unordered
def _largest_and_square(values: np.ndarray) -> Any:
    bits, top, square = values.view(np.int32), np.int32(0), 0.0
    for j in range(len(values)):
        # Sizes sort as their bits do, and integers let the loop use vectors.
        top = max(top, np.int32(bits[j] & 0x7FFFFFFF))
        square += np.float64(values[j]) * values[j]
    return np.int32(top).view(np.float32), square


@unordered
def _rounded_and_lost(cells: np.ndarray, values: np.ndarray, unit: np.float32) -> Any:
    rounded_square = lost_square = 0.0
    for j in range(len(values)):
        rounded = np.float64(cells[j]) * unit
        rounded_square += rounded * rounded
        lost_square += (rounded - values[j]) * (rounded - values[j])
    return rounded_square, lost_square

"""The int16 filter, for L2 only. AVX2 and AVX-512 multiply int16 twice as fast as float32.

``filter_dispatch`` describes its functions. Each row and each centre is quantised: rounded to whole
multiples of a *step* of its own. The products of those are exact, so the main error is how far the
rounding moved them. That gives the rates of ``error_bounds``:

* A row of bytes does not move. Another row's step is |x| / _STEPS_IN_ROW, and it moves by at most
  half a step in each of d columns, so by sqrt(d) / 2 steps. That goes into ``OF_LENGTH``.
* A centre moves by a fraction of |c| that ``pack_center`` measures. Since |c| <= |x| + |x - c|, the
  largest such fraction so far goes into both ``OF_LENGTH`` and ``OF_DISTANCE``.
* What is left is a few float32 roundings in |x|^2 + |c|^2 - 2 x.c, which are bounded as in
  ``filter_float32``, with ``_ARITHMETIC`` as the rate.
"""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, unordered
from gpukmeans.backends.cpu.search.error_bounds import (
    OF_CENTERS,
    OF_DISTANCE,
    OF_LENGTH,
    error_bound_for,
)
from gpukmeans.backends.cpu.search.filter import EPSILON, FAR, LANES, ONE, UNDERFLOW, Filter
from gpukmeans.backends.cpu.search.filter_float32 import (
    lane_lengths,
    norm_of,
    transform_row,
    transformed_center,
)
from gpukmeans.backends.cpu.simd.cells import cell, view_as
from gpukmeans.backends.cpu.simd.dot_tiles import dot_products
from gpukmeans.backends.cpu.simd.panel_tiles import panel_products, store_tile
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
"""The error grows with the width, and beyond this leaves too many rows ambiguous."""

_STEPS_IN_ROW = 32700
"""A row's length in steps. Rounding leaves it under the largest int16, and so each cell too."""
_LARGEST_INT16 = 32767
_ARITHMETIC = 16 * EPSILON


def error_rates_for(n_columns: int, exact_rows: bool) -> list[float]:
    """The rates before any centre is packed."""
    of_row = 0 if exact_rows else 0.51 * math.sqrt(n_columns) / _STEPS_IN_ROW
    return [_ARITHMETIC, of_row + 3 * EPSILON, 4 * _ARITHMETIC, 0]


def pack_center(filter_: Filter, centers: np.ndarray, center: int) -> None:
    slot, n_columns, buffer = filter_.center_slots[center], centers.shape[1], filter_.buffer
    for j in range(n_columns):
        buffer[j] = transformed_center(filter_, centers, center, j)
    largest, square = _largest_and_square(buffer)
    # The finest step with which no cell overflows int16, and no product with a row overflows int32.
    row_length = 255 * math.sqrt(n_columns) if filter_.origin_int16.size else _LARGEST_INT16
    step = max(largest / _STEPS_IN_ROW, math.sqrt(square) * row_length / 2.14e9)
    step = np.float32(max(step, UNDERFLOW / 1024))
    cells = view_as(filter_.centers[slot], np.int16)
    _quantize(cells, buffer, step)
    rounded_square, error_square = _rounded_and_error(cells, buffer, step)
    filter_.multipliers[slot], filter_.offsets[slot] = -2 * step, rounded_square
    # Errors below UNDERFLOW are allowed for already.
    rate = np.float32(1.01 * (math.sqrt(error_square) - UNDERFLOW / 4) / math.sqrt(square or 1))
    if rate > filter_.error_rates[OF_CENTERS]:
        growth = (rate - filter_.error_rates[OF_CENTERS]) * np.float32(1.01)
        filter_.error_rates[OF_DISTANCE] += growth
        filter_.error_rates[OF_LENGTH] += growth
        filter_.error_rates[OF_CENTERS] += growth


def pack_row(
    filter_: Filter,
    rows: np.ndarray,
    row: int,
    scale: float,
    packed: np.ndarray,
    buffer: np.ndarray,
) -> Any:
    cells, cached = view_as(packed, np.int16), filter_.norms_and_steps[np.uintp(row)]
    is_new, step = cached[1] == 0, cached[1]
    if filter_.origin_int16.size:
        for j in range(rows.shape[1]):
            cells[j] = np.int16(cell(rows, row, j)) - filter_.origin_int16[j]
        step = ONE
    else:
        transform_row(filter_, rows, row, scale, buffer)
        if is_new:
            norm = norm_of(filter_, buffer)
            if not norm < FAR * FAR:
                return norm, ONE
            step = _step_for(np.sqrt(norm))
        _quantize(cells, buffer, step)
    if is_new:
        cached[0] = np.float32(_product(packed, packed, 0)) * step * step
        cached[1] = step
    return cached[0], step


def score_slot(filter_: Filter, packed: np.ndarray, state: Any, slot: int) -> Any:
    product = np.float32(_product(packed, filter_.centers, slot * len(packed)))
    return product * (filter_.multipliers[slot] * state.step) + filter_.offsets[slot] + state.norm


def sum_panel(
    filter_: Filter, packed: np.ndarray, indices: Any, panel: int, sums: np.ndarray, offset: int
) -> None:
    store_tile(panel_products, packed, indices, filter_.panels, panel, sums, offset)


def sum_dot_tile(
    filter_: Filter,
    packed: np.ndarray,
    slots: Any,
    sums: np.ndarray,
    lane: int,
    cursors: np.ndarray,
) -> None:
    dot_products(packed, filter_.centers, slots, sums, lane, cursors)


def score_sums(filter_: Filter, sums: Any, slot: int, norms: Any, steps: Any) -> Any:
    return _score_without_norm(filter_, sums, slot, steps) + norms


def pack_lanes(filter_: Filter, columns: np.ndarray, first: int, pairs: np.ndarray) -> Any:
    lengths, stride = lane_lengths(filter_, columns, first), columns.shape[1]
    steps, squares = _step_for(lengths), splat(np.int32(0))
    per_step = ONE / steps
    for j in range(len(pairs)):
        even = load(columns, 2 * j * stride + first)
        odd = load(columns, (2 * j + 1) * stride + first)
        pair = round_into_pairs(even * per_step, odd * per_step)
        store(pairs, j * LANES, pair)
        squares = add_product(squares, pair, pair)
    norms = as_floats(squares) * steps * steps
    return (pairs, steps), norms, error_bound_for(filter_, lengths, norms)


def score_lanes(filter_: Filter, packed: Any, slots: Any) -> Any:
    pairs, steps = packed
    a, b, c, d = panel_products(filter_.centers, slots, pairs, 0, LANES, len(pairs))
    return (
        _score_without_norm(filter_, a, slots[0], steps),
        _score_without_norm(filter_, b, slots[1], steps),
        _score_without_norm(filter_, c, slots[2], steps),
        _score_without_norm(filter_, d, slots[3], steps),
    )


@inline
def _score_without_norm(filter_: Filter, sums: Any, slot: int, steps: Any) -> Any:
    at = np.uintp(slot)
    return add_product(filter_.offsets[at], as_floats(sums), steps * filter_.multipliers[at])


@inline
def _step_for(row_length: Any) -> Any:
    return maximum(row_length, UNDERFLOW) * np.float32(1 / _STEPS_IN_ROW)


@inline
def _product(packed: np.ndarray, others: np.ndarray, first: int) -> Any:
    """The dot product of a packed row and the one that starts at cell ``first`` of ``others``."""
    # Two sums, so that neither addition waits for the other.
    even = odd = splat(np.int32(0))
    for j in range(0, len(packed), 2 * LANES):
        even = add_product(even, load(packed, j), load(others, first + j))
        odd = add_product(odd, load(packed, j + LANES), load(others, first + j + LANES))
    return total(even + odd)


@inline
def _quantize(cells: np.ndarray, values: np.ndarray, step: np.float32) -> None:
    per_step = ONE / step
    for j in range(len(values)):
        cells[j] = np.int32(np.rint(values[j] * per_step))


@unordered
def _largest_and_square(values: np.ndarray) -> Any:
    """The largest magnitude, and the squared length."""
    bits, top, square = view_as(values, np.int32), np.int32(0), 0.0
    for j in range(len(values)):
        # Magnitudes sort as their bits do, and integers let the loop use vectors.
        top = max(top, np.int32(bits[j] & 0x7FFFFFFF))
        square += np.float64(values[j]) * values[j]
    return np.int32(top).view(np.float32), square


@unordered
def _rounded_and_error(cells: np.ndarray, values: np.ndarray, step: np.float32) -> Any:
    """The squared lengths of a quantised centre, and of what quantising changed."""
    rounded_square = error_square = 0.0
    for j in range(len(values)):
        rounded = np.float64(cells[j]) * step
        rounded_square += rounded * rounded
        error_square += (rounded - values[j]) * (rounded - values[j])
    return rounded_square, error_square

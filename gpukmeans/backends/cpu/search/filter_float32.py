"""The float32 filter. ``filter_dispatch`` describes its functions.

With eps = 2^-24 and m columns, the rates of ``error_bounds`` come from three facts:

* Rounding x and c to float32 moves a length by at most eps (|x| + |c|), which is no more than eps
  (2 |x| + |x - c|). So ``OF_LENGTH`` is 3 eps.
* A sum over the differences is off by at most (m + 3) eps of itself. Where it is split among lanes,
  m is its longest chain of additions. So ``OF_DISTANCE`` is about (m + 16) eps.
* |x|^2 + |c|^2 - 2 x.c is off by at most (m + 8) eps (4 |x|^2 + |x - c|^2), since 2 |x| |c| <= 3
  |x|^2 + |x - c|^2. So where scores come from products, ``OF_NORM`` is four times ``OF_DISTANCE``.
"""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.error_bounds import error_bound_for, length
from gpukmeans.backends.cpu.search.filter import EPSILON, LANES, LARGEST_CELL, ONE, ZERO, Filter
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.columns import copy_columns, factors_at
from gpukmeans.backends.cpu.simd.dot_tiles import dot_distances
from gpukmeans.backends.cpu.simd.panel_tiles import (
    panel_distances,
    panel_magnitudes,
    panel_products,
    store_tile,
)
from gpukmeans.backends.cpu.simd.vectors import add_fused_square, add_magnitude, load, splat, total


def error_rates_for(longest_sum: int, products: bool) -> list[float]:
    rate = math.expm1((longest_sum + 16) * EPSILON)
    return [rate, 3 * EPSILON, 4 * rate if products else 0]


@inline
def transformed_center(filter_: Filter, centers: np.ndarray, center: int, j: int) -> float:
    transformed = (cell(centers, center, j) - filter_.origin[j]) * filter_.scale
    return min(max(transformed, -LARGEST_CELL), LARGEST_CELL)


@inline
def _transformed(filter_: Filter, x: Any, scale: Any, j: int) -> Any:
    return (x * scale - filter_.origin[np.uintp(j)]) * filter_.scale


@inline
def transform_columns(
    filter_: Filter, rows: np.ndarray, scales: np.ndarray, indices: np.ndarray, out: np.ndarray
) -> None:
    """Write the transformed ``rows[indices]`` to ``out`` (d, batch), one in each column."""
    if filter_.origin_float32.size:
        copy_columns(rows, indices, ZERO, _float32_column, filter_.origin_float32, out)
    else:
        copy_columns(rows, indices, 0.0, _float64_column, (filter_, scales), out)


@inline
def _float32_column(
    column: Any, origin: np.ndarray, indices: np.ndarray, first: int, j: int
) -> Any:
    return column - origin[np.uintp(j)]


@inline
def _float64_column(column: Any, argument: Any, indices: np.ndarray, first: int, j: int) -> Any:
    return _transformed(argument[0], column, factors_at(argument[1], indices, first), j)


@inline
def transform_row(
    filter_: Filter, rows: np.ndarray, row: int, scale: float, out: np.ndarray
) -> None:
    """Write one transformed row to ``out[:d]``. ``scale`` is the row's own, from ``scales``."""
    if filter_.origin_float32.size:
        for j in range(rows.shape[1]):
            out[j] = np.float32(cell(rows, row, j)) - filter_.origin_float32[j]
    else:
        for j in range(rows.shape[1]):
            out[j] = _transformed(filter_, np.float64(cell(rows, row, j)), scale, j)


@inline
def norm_of(filter_: Filter, packed: np.ndarray) -> Any:
    """A padded float32 row's distance to the origin: |x|^2 for L2, and |x| for L1."""
    zero = even = odd = splat(ZERO)
    for j in range(0, len(packed), 2 * LANES):
        even = _add_term(filter_, even, load(packed, j), zero)
        odd = _add_term(filter_, odd, load(packed, j + LANES), zero)
    return total(even + odd)


def pack_center(filter_: Filter, centers: np.ndarray, center: int) -> None:
    slot, square = filter_.center_slots[center], 0.0
    packed = filter_.centers[slot]
    for j in range(centers.shape[1]):
        packed[j] = transformed_center(filter_, centers, center, j)
    if filter_.panels.size and filter_.is_l2:
        for j in range(centers.shape[1]):
            square += np.float64(packed[j]) * packed[j]
    filter_.multipliers[slot], filter_.offsets[slot] = -2 if filter_.is_l2 else 1, square


def pack_row(
    filter_: Filter,
    rows: np.ndarray,
    row: int,
    scale: float,
    packed: np.ndarray,
    buffer: np.ndarray,
) -> Any:
    transform_row(filter_, rows, row, scale, packed)
    return norm_of(filter_, packed), ONE


def score_slot(filter_: Filter, packed: np.ndarray, state: Any, slot: int) -> Any:
    even = odd = splat(ZERO)
    first = slot * len(packed)
    for j in range(0, len(packed), 2 * LANES):
        even = _add_term(filter_, even, load(packed, j), load(filter_.centers, first + j))
        odd = _add_term(
            filter_, odd, load(packed, j + LANES), load(filter_.centers, first + j + LANES)
        )
    return total(even + odd)


def sum_panel(
    filter_: Filter, packed: np.ndarray, indices: Any, panel: int, sums: np.ndarray, offset: int
) -> None:
    if filter_.is_l2:
        store_tile(panel_products, packed, indices, filter_.panels, panel, sums, offset)
    else:
        store_tile(panel_magnitudes, packed, indices, filter_.panels, panel, sums, offset)


def sum_dot_tile(
    filter_: Filter,
    packed: np.ndarray,
    slots: Any,
    sums: np.ndarray,
    lane: int,
    cursors: np.ndarray,
) -> None:
    dot_distances(filter_.is_l2, packed, filter_.centers, slots, sums, lane, cursors)


def score_sums(filter_: Filter, sums: Any, slot: int, norms: Any, steps: Any) -> Any:
    return sums


@inline
def lane_lengths(filter_: Filter, columns: np.ndarray, first: int) -> Any:
    """The length |x| of each row in ``columns[:, first : first + LANES]``."""
    zero = even = odd = splat(ZERO)
    for j in range(0, len(columns), 2):
        even = _add_term(filter_, even, load(columns, j * columns.shape[1] + first), zero)
        odd = _add_term(filter_, odd, load(columns, (j + 1) * columns.shape[1] + first), zero)
    return length(filter_.is_l2, even + odd)


def pack_lanes(filter_: Filter, columns: np.ndarray, first: int, pairs: np.ndarray) -> Any:
    lengths = lane_lengths(filter_, columns, first)
    return (columns, first), ZERO, error_bound_for(filter_, lengths, ZERO)


def score_lanes(filter_: Filter, packed: Any, slots: Any) -> Any:
    (columns, first), n_columns = packed, len(filter_.origin)
    stride = columns.shape[1]
    return panel_distances(filter_.is_l2, filter_.centers, slots, columns, first, stride, n_columns)


@inline
def _add_term(filter_: Filter, sums: Any, x: Any, c: Any) -> Any:
    return add_fused_square(sums, x, c) if filter_.is_l2 else add_magnitude(sums, x, c)

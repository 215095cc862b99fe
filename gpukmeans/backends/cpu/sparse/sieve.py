"""Bounds on the distance from a row to every centre, from sums in float32.

The centres lie transposed in a table of int16, each in a unit ``u`` of its own, so one cache line
holds a column of 32 of them. Let ``X`` and ``C`` be the masses of a row and a centre, and let sums
run over the row's ``L`` stored cells.

    power   distance                  what int16 may lose   and float32, in units of (L + 8) 2^-24
    2       X + C - 2 sum(x c)        Q = u sqrt(L X)       Q + 2 sqrt(X C)
    1       C + sum(|x - c| - |c|)    Q = u L               Q + X + C
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    VECTOR_BYTES,
    Vector,
    add_product,
    address_in,
    converted,
    keep_rolled,
    load,
    magnitude,
    maximum,
    splat,
    store,
    where_less,
)
from gpukmeans.backends.cpu.sparse.reference import Cells, row_of
from gpukmeans.backends.cpu.storage import aligned, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import Masses
from gpukmeans.backends.threads import for_each

_LANES = VECTOR_BYTES // 4
_TILE_COLUMNS = 128
_MOST_UNITS = 32767
_EPSILON = 2.0**-24
_FINE = 2.0**-50  # For all that is rounded in float64, the reference included.
_UNDERFLOW = 1e-37
_SPARE = 1.01  # For the rounding of units, and of their multiples.


class Sieve(NamedTuple):
    """The arrays have a place for each centre, and are padded to whole vectors."""

    masses: Masses
    totals: np.ndarray
    roots: np.ndarray
    units: np.ndarray
    padding: np.ndarray
    """0 for a centre, or else infinity."""
    short_units: np.ndarray
    table: np.ndarray
    """Shape (columns, centres)."""
    is_l2: bool


class Scratch(NamedTuple):
    """One thread's room for one row."""

    terms: np.ndarray
    sums: np.ndarray
    low: np.ndarray
    high: np.ndarray


def new_sieve(masses: Masses, is_l2: bool, spare: Sieve | None = None) -> Sieve:
    """A sieve for some centres, in the table of a ``spare`` one where that fits."""
    k, n_columns = masses.centers.shape
    width = round_up(k, _LANES)
    shape = n_columns + _LANES, width if k > _LANES // 2 else k
    fits = spare is not None and spare.table.shape == shape
    table = spare.table if spare and fits else aligned(shape, np.int16)
    totals, roots, units, padding = np.zeros((4, round_up(k, DOUBLES)))
    padding[k:] = np.inf
    sieve = Sieve(masses, totals, roots, units, padding, np.zeros(width, np.float32), table, is_l2)
    refresh(sieve, np.arange(k))
    return sieve


def refresh(sieve: Sieve, changed: np.ndarray) -> None:
    """Take in some centres that have changed in place, and have been weighed again."""
    masses, (k, n_columns) = sieve.masses, sieve.masses.centers.shape
    sieve.totals[:k] = masses.totals()
    np.sqrt(sieve.totals, out=sieve.roots)
    beyond_any_term = masses.fine_per_coarse / masses.coarse_per_one
    sieve.units[:k] = beyond_any_term ** (0.5 if sieve.is_l2 else 1.0) / _MOST_UNITS
    with np.errstate(over="ignore", under="ignore"):
        sieve.short_units[:k] = sieve.units[:k]
    for_each(
        lambda s: _transpose(masses.centers, sieve.units, changed, s.start, s.stop, sieve.table),
        row_ranges(n_columns, 15 * len(changed) + 1),
    )


def new_scratch(cells: Cells, k: int) -> Scratch:
    low, high = np.empty((2, round_up(k, DOUBLES)))
    return Scratch(np.empty(cells.longest), np.empty(round_up(k, _LANES)), low, high)


def work_per_row(cells: Cells, k: int) -> float:
    return (len(cells.data) / (len(cells.indptr) - 1) + 8) * (16 + round_up(k, _LANES))


@kernel
def _transpose(
    centers: np.ndarray,
    units: np.ndarray,
    changed: np.ndarray,
    start: int,
    stop: int,
    table: np.ndarray,
) -> None:
    for first in range(start, stop, _TILE_COLUMNS):
        last = min(first + _TILE_COLUMNS, stop)
        for i in range(len(changed)):
            center = np.uintp(changed[i])
            per_one = 1 / units[center]
            for j in range(first, last):
                table[np.uintp(j), center] = np.rint(centers[center, np.uintp(j)] * per_one)


@inline
def bound(cells: Cells, row: int, sieve: Sieve, scratch: Scratch) -> None:
    """Leave bounds on the row's reference distances in ``scratch.low`` and ``scratch.high``."""
    columns, data = row_of(cells, row)
    squares, scale, mass = sieve.is_l2, factor(cells.scales, row), cells.masses[row]
    if squares:
        _sum_cells(columns, data, sieve, True, scratch.sums)
    else:
        _sum_cells(columns, data, sieve, False, scratch.sums)

    root, underflow = np.sqrt(mass), _UNDERFLOW * max(scale, 1.0)
    n_units = _SPARE * (root * np.sqrt(len(data)) if squares else len(data))
    for lane in range(0, len(sieve.totals), DOUBLES):
        keep_rolled()
        total, units = load(sieve.totals, lane), load(sieve.units, lane)
        summed, most, cut = load(scratch.sums, lane), mass + total, n_units * units
        quick = most - 2 * scale * summed * units if squares else total + summed
        rounded = cut + (2 * root * load(sieve.roots, lane) if squares else most)
        error = cut + (len(data) + 8) * (_EPSILON * rounded + _FINE * most + underflow * (1 + most))
        size, padding = magnitude(quick) + error, load(sieve.padding, lane)
        store(scratch.low, lane, maximum(where_less(size, np.inf, quick - error, 0.0), padding))
        store(scratch.high, lane, maximum(where_less(size, np.inf, quick + error, np.inf), padding))


@inline
def _sum_cells(
    columns: np.ndarray, data: np.ndarray, sieve: Sieve, squares: bool, out: np.ndarray
) -> None:
    """Two vectors of centres at a time, or for the last one, two cells at a time."""
    table, k, length = sieve.table, len(sieve.totals), len(data)
    width, zeros = table.shape[1], splat(np.float32(0))
    for lane in range(0, k, 2 * _LANES):
        a = b = zeros
        units = load(sieve.short_units, lane)
        if lane + _LANES < k:
            later_units = load(sieve.short_units, lane + _LANES)
            for i in range(length):
                place = np.intp(columns[i]) * width + lane
                a = _add_cell(a, data[i], _counts(table, place), units, squares)
                b = _add_cell(b, data[i], _counts(table, place + _LANES), later_units, squares)
            store(out, lane + _LANES, b)
        else:
            if length & 1:
                counts = _counts(table, np.intp(columns[0]) * width + lane)
                a = _add_cell(a, data[0], counts, units, squares)
            for pair in range(length >> 1):
                j, m = np.uintp(2 * pair + (length & 1)), np.uintp(2 * pair + (length & 1) + 1)
                here, there = np.intp(columns[j]) * width + lane, np.intp(columns[m]) * width + lane
                a = _add_cell(a, data[j], _counts(table, here), units, squares)
                b = _add_cell(b, data[m], _counts(table, there), units, squares)
            a = a + b
        store(out, lane, a)


@inline
def _add_cell(sums: Any, value: float, counts: Any, units: Any, squares: bool) -> Any:
    """Products are left in units."""
    x, c = splat(np.float32(value)), counts * units
    return add_product(sums, x, counts) if squares else sums + (magnitude(x - c) - magnitude(c))


@intrinsic
def _counts(typing: Any, table: Any, place: Any) -> Any:
    """A float32 vector of the cells from a place on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, table, *values)
        cells = lowering.load(builder, address, _LANES, context.get_value_type(table.dtype))
        return converted(context, builder, cells, table.dtype, types.float32)

    return Vector(types.float32)(table, types.intp), generate

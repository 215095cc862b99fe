"""Bounds on the distance from a row to every centre, from sums in float32.

The centres lie transposed in a table, so one load fetches a column of 16 of them. With ``X`` and
``C`` for the masses of a row and a centre, the distance is ``X + C`` plus a term for each stored
cell: ``-2 x c``, or ``|x - c| - |c| - |x|``. The sizes of those terms total at most ``2 (X + C)``.
So with ``L`` cells, rounding moves the result by less than ``(L + 8) 2^-23 (X + C)``: the power 1
terms are summed without their ``|x|``, and then total at most ``X``.
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine, unordered
from gpukmeans.backends.cpu.sparse.reference import Cells, reference, row_of
from gpukmeans.backends.cpu.storage import aligned, factor, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES, load, magnitude, multiply_add, splat, store
from gpukmeans.backends.sparse.reference import Masses
from gpukmeans.backends.threads import for_each

_LANES = VECTOR_BYTES // 4
_CHAINS = 4
_TILE_COLUMNS = 128
_EPSILON = 2.0**-23
_UNDERFLOW = 1e-37
_OVERFLOW = 1e37


class Sieve(NamedTuple):
    masses: Masses
    totals: np.ndarray
    table: np.ndarray
    """Shape (columns, centres), each padded."""
    power: int


class Scratch(NamedTuple):
    """One thread's room for one row."""

    values: np.ndarray
    offsets: np.ndarray
    terms: np.ndarray
    sums: np.ndarray
    low: np.ndarray
    high: np.ndarray


def new_sieve(masses: Masses, power: int, spare: Sieve | None = None) -> Sieve:
    """A sieve for some centres, in the table of a ``spare`` one where that fits."""
    k, n_columns = masses.centers.shape
    shape = n_columns + _LANES, round_up(k, _LANES) if k > _LANES // 2 else k
    fits = spare is not None and spare.table.shape == shape
    table = spare.table if spare and fits else aligned(shape, np.float32)
    sieve = Sieve(masses, np.empty(k), table, power)
    refresh(sieve, np.arange(k))
    return sieve


def refresh(sieve: Sieve, changed: np.ndarray) -> None:
    """Take in some centres that have changed in place, and have been weighed again."""
    centers = sieve.masses.centers
    sieve.totals[:] = sieve.masses.totals()
    for_each(
        lambda s: _transpose(centers, changed, s.start, s.stop, sieve.table),
        row_ranges(centers.shape[1], 15 * len(changed) + 1),
    )


def new_scratch(cells: Cells, k: int) -> Scratch:
    room = cells.longest + _CHAINS
    for_cells = np.empty(room, np.float32), np.empty(room, np.intp), np.empty(room)
    return Scratch(*for_cells, np.empty(round_up(k, _LANES), np.float32), *np.empty((2, k)))


def work_per_row(cells: Cells, k: int) -> float:
    return (len(cells.data) / (len(cells.indptr) - 1) + 8) * (16 + round_up(k, _LANES))


def nearest_labels(cells: Cells, sieve: Sieve) -> np.ndarray:
    labels, k = np.empty(len(cells.indptr) - 1, np.int32), len(sieve.totals)
    for_each(
        lambda s: _assign(cells, s.start, s.stop, sieve, new_scratch(cells, k), labels),
        row_ranges(len(labels), work_per_row(cells, k)),
    )
    return labels


@kernel
def _transpose(
    centers: np.ndarray, changed: np.ndarray, start: int, stop: int, table: np.ndarray
) -> None:
    for first in range(start, stop, _TILE_COLUMNS):
        last = min(first + _TILE_COLUMNS, stop)
        for i in range(len(changed)):
            center = np.uintp(changed[i])
            for j in range(first, last):
                table[np.uintp(j), center] = centers[center, np.uintp(j)]


@kernel
def _assign(
    cells: Cells, start: int, stop: int, sieve: Sieve, scratch: Scratch, labels: np.ndarray
) -> None:
    low, high = scratch.low, scratch.high
    for row in range(start, stop):
        bound(cells, row, sieve, scratch)
        best, ceiling = 0, high[0]
        for center in range(len(high)):
            best, ceiling = (center, high[center]) if high[center] < ceiling else (best, ceiling)
        rivals = 0
        for center in range(len(low)):
            rivals += low[center] <= ceiling
        least = np.inf
        for center in range(len(low) if rivals > 1 else 0):
            if low[center] <= ceiling:
                exact = reference(cells, row, sieve.masses, center, sieve.power, scratch.terms)
                if exact < least:
                    best, least = center, exact
        labels[row] = best


@subroutine
def bound(cells: Cells, row: int, sieve: Sieve, scratch: Scratch) -> None:
    """Leave bounds on the row's reference distances in ``scratch.low`` and ``scratch.high``."""
    columns, data = row_of(cells, row)
    values, offsets, table = scratch.values, scratch.offsets, sieve.table
    length, squares, scale = len(data), sieve.power == 2, factor(cells.scales, row)
    for i in range(length):
        values[i], offsets[i] = data[i] * scale, np.intp(columns[i]) * table.shape[1]
    for i in range(_CHAINS):
        values[length + i], offsets[length + i] = 0, 0
    mass = _mass(values, length, squares)

    for lane in range(0, len(sieve.totals), _LANES):
        a = b = c = d = splat(np.float32(0))
        for i in range(0, length, _CHAINS):
            a = _add_cell(a, scratch, i, table, lane, squares)
            b = _add_cell(b, scratch, i + 1, table, lane, squares)
            c = _add_cell(c, scratch, i + 2, table, lane, squares)
            d = _add_cell(d, scratch, i + 3, table, lane, squares)
        store(scratch.sums, lane, (a + b) + (c + d))

    for center in range(len(sieve.totals)):
        total, cell_terms = sieve.totals[center], np.float64(scratch.sums[center])
        most = mass + total
        quick = most - 2 * cell_terms if squares else total + cell_terms
        error = (length + 8) * (_EPSILON * most + _UNDERFLOW)
        sound = (most < _OVERFLOW) & (abs(cell_terms) < _OVERFLOW)
        scratch.low[center] = max(quick - error, 0.0) if sound else 0.0
        scratch.high[center] = quick + error if sound else np.inf


@unordered
def _mass(values: np.ndarray, length: int, squares: bool) -> float:
    mass = 0.0
    for i in range(length):
        value = np.float64(values[i])
        mass += value * value if squares else abs(value)
    return mass


@inline
def _add_cell(
    sums: np.ndarray, scratch: Scratch, i: int, table: np.ndarray, lane: int, squares: bool
) -> np.ndarray:
    x, c = splat(scratch.values[np.uintp(i)]), load(table, scratch.offsets[np.uintp(i)] + lane)
    return multiply_add(x, c, sums) if squares else sums + (magnitude(x - c) - magnitude(c))

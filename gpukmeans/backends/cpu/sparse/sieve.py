"""Bounds on the distance from a row to every centre, from sums in float32.

The centres lie transposed in a table, so one load fetches a column of 16 of them. Let ``X`` and
``C`` be the masses of a row and a centre, and let sums run over the row's ``L`` stored cells.

    power   distance                     what float32 may lose, in units of (L + 8) 2^-24
    2       X + C - 2 sum(x c)           2 sqrt(X C)
    1       C + sum(|x - c| - |c|)       X + C
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.cells import factor
from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.sparse.reference import Cells, reference, row_of
from gpukmeans.backends.cpu.storage import aligned, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.vectors import VECTOR_BYTES, add_product, load, magnitude, splat, store
from gpukmeans.backends.sparse.reference import Masses
from gpukmeans.backends.threads import for_each

_LANES = VECTOR_BYTES // 4
_TILE_COLUMNS = 128
_EPSILON = 2.0**-24
_FINE = 2.0**-50  # For all that is rounded in float64, the reference included.
_UNDERFLOW = 1e-37


class Sieve(NamedTuple):
    masses: Masses
    totals: np.ndarray
    roots: np.ndarray
    table: np.ndarray
    """Shape (columns, centres), each padded."""
    power: int


class Scratch(NamedTuple):
    """One thread's room for one row."""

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
    sieve = Sieve(masses, np.empty(k), np.empty(k), table, power)
    refresh(sieve, np.arange(k))
    return sieve


def refresh(sieve: Sieve, changed: np.ndarray) -> None:
    """Take in some centres that have changed in place, and have been weighed again."""
    centers = sieve.masses.centers
    sieve.totals[:] = sieve.masses.totals()
    np.sqrt(sieve.totals, out=sieve.roots)
    for_each(
        lambda s: _transpose(centers, changed, s.start, s.stop, sieve.table),
        row_ranges(centers.shape[1], 15 * len(changed) + 1),
    )


def new_scratch(cells: Cells, k: int) -> Scratch:
    sums, (low, high) = np.empty(round_up(k, _LANES), np.float32), np.empty((2, k))
    return Scratch(np.empty(cells.longest), sums, low, high)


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
        # The bits of a size sort as it does, and integer minima and sums can use vectors.
        lowest = np.float64(np.inf).view(np.int64)
        for center in range(len(high)):
            lowest = min(lowest, np.float64(high[center]).view(np.int64))
        ceiling, rivals, best = np.int64(lowest).view(np.float64), 0, 0
        for center in range(len(low)):
            rivals += low[center] <= ceiling
            best += center * (low[center] <= ceiling)
        labels[row], least = best if rivals == 1 else 0, np.inf
        for center in range(len(low) if rivals > 1 else 0):
            if low[center] <= ceiling:
                exact = reference(cells, row, sieve.masses, center, sieve.power, scratch.terms)
                if exact < least:
                    labels[row], least = center, exact


@inline
def bound(cells: Cells, row: int, sieve: Sieve, scratch: Scratch) -> None:
    """Leave bounds on the row's reference distances in ``scratch.low`` and ``scratch.high``."""
    columns, data = row_of(cells, row)
    squares, scale, k = sieve.power == 2, factor(cells.scales, row), len(sieve.totals)
    if squares:
        mass = _mass(data, True) * scale * scale
        _sum_cells(columns, data, sieve.table, k, True, scratch.sums)
    else:
        mass = _mass(data, False)
        _sum_cells(columns, data, sieve.table, k, False, scratch.sums)

    root, underflow = np.sqrt(mass), _UNDERFLOW * max(scale, 1.0)
    for center in range(k):
        total, summed = sieve.totals[center], np.float64(scratch.sums[center])
        most = mass + total
        quick = most - 2 * scale * summed if squares else total + summed
        rounded = 2 * root * sieve.roots[center] if squares else most
        error = (len(data) + 8) * (_EPSILON * rounded + _FINE * most + underflow * (1 + most))
        sound = abs(summed) < np.inf
        scratch.low[center] = max(quick - error, 0.0) if sound else 0.0
        scratch.high[center] = quick + error if sound else np.inf


@unordered
def _mass(data: np.ndarray, squares: bool) -> float:
    mass = 0.0
    for i in range(len(data)):
        value = np.float64(data[i])
        mass += value * value if squares else abs(value)
    return mass


@inline
def _sum_cells(
    columns: np.ndarray, data: np.ndarray, table: np.ndarray, k: int, squares: bool, out: np.ndarray
) -> None:
    """Two vectors of centres at a time, or for the last one, two cells at a time."""
    width, length, zeros = table.shape[1], len(data), splat(np.float32(0))
    for lane in range(0, k, 2 * _LANES):
        a = b = zeros
        if lane + _LANES < k:
            for i in range(length):
                place = np.intp(columns[i]) * width + lane
                a = _add_cell(a, data[i], table, place, squares)
                b = _add_cell(b, data[i], table, place + _LANES, squares)
            store(out, lane + _LANES, b)
        else:
            if length & 1:
                a = _add_cell(a, data[0], table, np.intp(columns[0]) * width + lane, squares)
            for pair in range(length >> 1):
                j, m = np.uintp(2 * pair + (length & 1)), np.uintp(2 * pair + (length & 1) + 1)
                a = _add_cell(a, data[j], table, np.intp(columns[j]) * width + lane, squares)
                b = _add_cell(b, data[m], table, np.intp(columns[m]) * width + lane, squares)
            a = a + b
        store(out, lane, a)


@inline
def _add_cell(sums: Any, value: float, table: np.ndarray, place: int, squares: bool) -> Any:
    x, c = splat(np.float32(value)), load(table, place)
    return add_product(sums, x, c) if squares else sums + (magnitude(x - c) - magnitude(c))

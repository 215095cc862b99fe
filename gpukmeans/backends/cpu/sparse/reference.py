"""The reference distance of ``backends.sparse.reference``, a row and a centre at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine, unordered
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.fetching import prefetch
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import LEAST_TERM, Masses
from gpukmeans.backends.threads import for_each


class Cells(NamedTuple):
    """The rows as the kernels take them."""

    indptr: np.ndarray
    indices: np.ndarray
    """Unsigned, which spares Numba a test for negative ones."""
    data: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    longest: int
    masses: np.ndarray
    """Each row's total of ``|x| ** power`` as the metric sees it, to rounding."""


def masses_of(centers: np.ndarray, is_l2: bool) -> Masses:
    k, n_columns = centers.shape
    centers = np.require(centers, np.float64, ["C", "W"])
    masses = Masses(centers, *np.empty((2, k)), *np.empty((2, k), np.int64))
    for_each(lambda s: _weigh_all(masses, s.start, s.stop, is_l2), row_ranges(k, 10 * n_columns))
    return masses


def weigh_rows(cells: Cells, is_l2: bool) -> None:
    n_rows = len(cells.masses)
    parts = row_ranges(n_rows, 8 * len(cells.data) / n_rows + 100)
    for_each(lambda s: _weigh_rows(cells, s.start, s.stop, is_l2), parts)


@kernel
def _weigh_rows(cells: Cells, start: int, stop: int, is_l2: bool) -> None:
    for row in range(start, stop):
        scale = factor(cells.scales, row)
        cells.masses[row] = _mass(row_of(cells, row)[1], is_l2) * scale * scale


@unordered
def _mass(data: np.ndarray, is_l2: bool) -> float:
    mass = 0.0
    for i in range(len(data)):
        mass += _term(np.float64(data[i]), is_l2)
    return mass


@kernel
def _weigh_all(masses: Masses, start: int, stop: int, is_l2: bool) -> None:
    for center in range(start, stop):
        weigh(masses, center, is_l2)


@subroutine
def weigh(masses: Masses, center: int, is_l2: bool) -> None:
    values = masses.centers[center]
    # The bits of a size sort as it does, and a maximum of integers can use vectors.
    count, largest = 0, np.float64(LEAST_TERM).view(np.int64)
    for j in range(len(values)):
        term = _term(values[j], is_l2)
        count += term > 0
        largest = max(largest, np.float64(term).view(np.int64))
    digits = 62 - math.frexp(np.float64(count))[1]
    coarse_per_one = math.ldexp(1.0, digits - math.frexp(np.int64(largest).view(np.float64))[1])
    fine_per_coarse = math.ldexp(1.0, digits)
    coarse = fine = 0
    for j in range(len(values)):
        units = _in_units(_term(values[j], is_l2), coarse_per_one, fine_per_coarse)
        coarse, fine = coarse + units[0], fine + units[1]
    masses.coarse_per_one[center], masses.fine_per_coarse[center] = coarse_per_one, fine_per_coarse
    masses.coarse[center], masses.fine[center] = coarse, fine


@kernel
def fill_distances(
    cells: Cells,
    start: int,
    masses: Masses,
    labels: np.ndarray,
    is_l2: bool,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """``out[i, j]`` is for row ``start + i`` and centre ``labels[i] + j``."""
    for j in range(out.shape[1]):
        for i in range(len(out)):
            out[i, j] = reference(cells, start + i, masses, labels[i] + j, is_l2, terms)


@inline
def reference(
    cells: Cells, row: int, masses: Masses, center: int, is_l2: bool, terms: np.ndarray
) -> float:
    """``terms`` is room for the longest row."""
    columns, data = row_of(cells, row)
    values, scale = masses.centers[center], factor(cells.scales, row)
    coarse_per_one, fine_per_coarse = masses.coarse_per_one[center], masses.fine_per_coarse[center]
    coarse, fine = masses.coarse[center], masses.fine[center]
    for i in range(len(data)):
        terms[i] = values[columns[i]]
    for i in range(len(data)):
        units = _in_units(_term(terms[i], is_l2), coarse_per_one, fine_per_coarse)
        coarse, fine = coarse - units[0], fine - units[1]
        terms[i] = _term(np.float64(data[i]) * scale - terms[i], is_l2)
    return pairwise_sum(terms, len(data)) + (coarse + fine / fine_per_coarse) / coarse_per_one


@inline
def row_of(cells: Cells, row: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = cells.indptr[row], cells.indptr[row + 1]
    return cells.indices[first:last], cells.data[first:last]


@inline
def prefetch_row(cells: Cells, row: int) -> None:
    columns, data = row_of(cells, row)
    prefetch(columns[None, :], 0)
    prefetch(data[None, :], 0)


@inline
def pairwise_sum(terms: np.ndarray, width: int) -> float:
    """Add the first terms as ``pairwise_row_sums`` does, in place."""
    while width > 1:
        half = (width + 1) >> 1
        upper = terms[half:width]
        for i in range(len(upper)):
            terms[i] += upper[i]
        width = half
    return terms[0] if width else 0.0


@inline
def _term(value: float, is_l2: bool) -> float:
    return value * value if is_l2 else abs(value)


@inline
def _in_units(term: float, coarse_per_one: float, fine_per_coarse: float) -> tuple[Any, Any]:
    scaled = term * coarse_per_one
    coarse = np.floor(scaled)
    return np.int64(coarse), np.int64(np.ceil((scaled - coarse) * fine_per_coarse))

"""The reference distance of ``backends.sparse.reference``, a row and a centre at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine, unordered
from gpukmeans.backends.cpu.limbs import pairwise_sum
from gpukmeans.backends.cpu.reference import term
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import LEAST_TERM, CenterNorms
from gpukmeans.backends.threads import for_each


class Csr(NamedTuple):
    """The rows as the kernels take them. ``scales`` and ``weights`` are (n,), or empty for ones."""

    indptr: np.ndarray
    indices: np.ndarray
    """Unsigned, which spares Numba a test for negative ones."""
    data: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    longest: int
    """The most cells that any row stores."""
    norms: np.ndarray
    """Shape (n,): each scaled row's reference distance to zero, to rounding."""


def norms_of(centers: np.ndarray, is_l2: bool) -> CenterNorms:
    k, n_columns = centers.shape
    centers = np.require(centers, np.float64, ["C", "W"])
    norms = CenterNorms(centers, *np.empty((2, k)), *np.empty((2, k), np.int64))
    for_each(
        lambda s: _fill_center_norms(norms, s.start, s.stop, is_l2), row_ranges(k, 10 * n_columns)
    )
    return norms


def fill_row_norms(csr: Csr, is_l2: bool) -> None:
    n_rows = len(csr.norms)
    parts = row_ranges(n_rows, 8 * len(csr.data) / n_rows + 100)
    for_each(lambda s: _fill_row_norms(csr, s.start, s.stop, is_l2), parts)


@kernel
def _fill_row_norms(csr: Csr, start: int, stop: int, is_l2: bool) -> None:
    """Fill ``csr.norms[start:stop]``. Only L2 rows have scales, so the scale is squared."""
    for row in range(start, stop):
        scale = factor(csr.scales, row)
        csr.norms[row] = _norm(row_of(csr, row)[1], is_l2) * scale * scale


@unordered
def _norm(data: np.ndarray, is_l2: bool) -> float:
    norm = 0.0
    for i in range(len(data)):
        norm += term(np.float64(data[i]), is_l2)
    return norm


@kernel
def _fill_center_norms(norms: CenterNorms, start: int, stop: int, is_l2: bool) -> None:
    """Fill in ``norms`` for ``norms.centers[start:stop]``, with the bits of ``center_norms``."""
    for center in range(start, stop):
        fill_center_norm(norms, center, is_l2)


@subroutine
def fill_center_norm(norms: CenterNorms, center: int, is_l2: bool) -> None:
    values = norms.centers[center]
    # The bits of a term sort as it does, and a maximum of integers can use vectors.
    count, largest = 0, np.float64(LEAST_TERM).view(np.int64)
    for j in range(len(values)):
        value = term(values[j], is_l2)
        count += value > 0
        largest = max(largest, np.float64(value).view(np.int64))
    digits = 62 - math.frexp(np.float64(count))[1]
    coarse_per_one = math.ldexp(1.0, digits - math.frexp(np.int64(largest).view(np.float64))[1])
    fine_per_coarse = math.ldexp(1.0, digits)
    coarse = fine = 0
    for j in range(len(values)):
        units = _in_units(term(values[j], is_l2), coarse_per_one, fine_per_coarse)
        coarse, fine = coarse + units[0], fine + units[1]
    norms.coarse_per_one[center], norms.fine_per_coarse[center] = coarse_per_one, fine_per_coarse
    norms.coarse[center], norms.fine[center] = coarse, fine


@kernel
def fill_distances(
    csr: Csr,
    start: int,
    norms: CenterNorms,
    labels: np.ndarray,
    is_l2: bool,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` (m, c) with reference distances, from row ``start + i`` to ``labels[i] + j``.

    ``labels`` is (m,), ``norms`` holds the centres, and ``terms`` (longest,) is scratch space.
    """
    for j in range(out.shape[1]):
        for i in range(len(out)):
            out[i, j] = reference(csr, start + i, norms, labels[i] + j, is_l2, terms)


@inline
def reference(
    csr: Csr, row: int, norms: CenterNorms, center: int, is_l2: bool, terms: np.ndarray
) -> float:
    """The reference distance from a row to a centre. ``terms`` (longest,) is scratch space."""
    columns, data = row_of(csr, row)
    values, scale = norms.centers[center], factor(csr.scales, row)
    coarse_per_one, fine_per_coarse = norms.coarse_per_one[center], norms.fine_per_coarse[center]
    coarse, fine = norms.coarse[center], norms.fine[center]
    for i in range(len(data)):
        terms[i] = values[columns[i]]
    for i in range(len(data)):
        units = _in_units(term(terms[i], is_l2), coarse_per_one, fine_per_coarse)
        coarse, fine = coarse - units[0], fine - units[1]
        terms[i] = term(np.float64(data[i]) * scale - terms[i], is_l2)
    return pairwise_sum(terms, len(data)) + (coarse + fine / fine_per_coarse) / coarse_per_one


@inline
def row_of(csr: Csr, row: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = csr.indptr[row], csr.indptr[row + 1]
    return csr.indices[first:last], csr.data[first:last]


@inline
def prefetch_row(csr: Csr, row: int) -> None:
    columns, data = row_of(csr, row)
    prefetch(columns[None, :], 0)
    prefetch(data[None, :], 0)


@inline
def _in_units(value: float, coarse_per_one: float, fine_per_coarse: float) -> tuple[Any, Any]:
    scaled = value * coarse_per_one
    coarse = np.floor(scaled)
    return np.int64(coarse), np.int64(np.ceil((scaled - coarse) * fine_per_coarse))

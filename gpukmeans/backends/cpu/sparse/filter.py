"""The filter for sparse rows: bounds on the distance to every centre, from sums in float32.

The centres lie transposed in a table of int16, each quantised with a step ``u`` of its own, so one
cache line holds a column of 32 of them. Let ``X`` and ``C`` be the norms of a row and a centre:
their reference distances to zero. Sums run over the row's ``L`` stored cells.

         distance                  error from int16    from float32, in units of (L + 8) 2^-24
    L2   X + C - 2 sum(x c)        Q = u sqrt(L X)     Q + 2 sqrt(X C)
    L1   C + sum(|x - c| - |c|)    Q = u L             Q + X + C

Quantising moves each c by at most u / 2. For L2 that changes the distance by at most u sum(|x|),
and sum(|x|) <= sqrt(L X). For L1 it changes each term by at most u. The last column bounds the
total magnitude of the terms that float32 adds.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.alignment import aligned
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
from gpukmeans.backends.cpu.sparse.reference import Csr, row_of
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import CenterNorms
from gpukmeans.backends.threads import for_each

_LANES = VECTOR_BYTES // 4
_TILE_COLUMNS = 128
_MOST_STEPS = 32767
_EPSILON = 2.0**-24
_FINE = 2.0**-50  # For all that is rounded in float64, the reference included.
_UNDERFLOW = 1e-37
_SLACK = 1.01  # For the rounding of steps, and of their multiples.


class Filter(NamedTuple):
    """The 1-D arrays have an entry for each centre, and are padded to whole vectors."""

    norms: CenterNorms
    totals: np.ndarray
    """Each centre's norm as one float, with its square root in ``roots``."""
    roots: np.ndarray
    steps: np.ndarray
    padding: np.ndarray
    """0 for a centre, or else infinity."""
    steps_float32: np.ndarray
    table: np.ndarray
    """Shape (d + padding, centres), int16."""
    is_l2: bool


class Scratch(NamedTuple):
    """One thread's scratch space: ``terms`` is (longest,), and the others are (padded k,)."""

    terms: np.ndarray
    sums: np.ndarray
    low: np.ndarray
    high: np.ndarray


def new_filter(norms: CenterNorms, is_l2: bool, earlier: Filter | None = None) -> Filter:
    """A filter for some centres, which reuses the table of an ``earlier`` one where that fits."""
    k, n_columns = norms.centers.shape
    width = round_up(k, _LANES)
    shape = n_columns + _LANES, width if k > _LANES // 2 else k
    fits = earlier is not None and earlier.table.shape == shape
    table = earlier.table if earlier and fits else aligned(shape, np.int16)
    totals, roots, steps, padding = np.zeros((4, round_up(k, DOUBLES)))
    padding[k:] = np.inf
    filter_ = Filter(
        norms, totals, roots, steps, padding, np.zeros(width, np.float32), table, is_l2
    )
    refresh(filter_, np.arange(k))
    return filter_


def refresh(filter_: Filter, changed: np.ndarray) -> None:
    """Quantise again some centres that have changed in place. Their norms must be up to date."""
    norms, (k, n_columns) = filter_.norms, filter_.norms.centers.shape
    filter_.totals[:k] = norms.totals()
    np.sqrt(filter_.totals, out=filter_.roots)
    beyond_any_term = norms.fine_per_coarse / norms.coarse_per_one
    filter_.steps[:k] = beyond_any_term ** (0.5 if filter_.is_l2 else 1.0) / _MOST_STEPS
    with np.errstate(over="ignore", under="ignore"):
        filter_.steps_float32[:k] = filter_.steps[:k]
    for_each(
        lambda s: _transpose(norms.centers, filter_.steps, changed, s.start, s.stop, filter_.table),
        row_ranges(n_columns, 15 * len(changed) + 1),
    )


def new_scratch(csr: Csr, k: int) -> Scratch:
    low, high = np.empty((2, round_up(k, DOUBLES)))
    return Scratch(np.empty(csr.longest), np.empty(round_up(k, _LANES)), low, high)


def work_per_row(csr: Csr, k: int) -> float:
    return (len(csr.data) / (len(csr.indptr) - 1) + 8) * (16 + round_up(k, _LANES))


@kernel
def _transpose(
    centers: np.ndarray,
    steps: np.ndarray,
    changed: np.ndarray,
    start: int,
    stop: int,
    table: np.ndarray,
) -> None:
    """Quantise columns ``start:stop`` of the ``changed`` centres (k, d) into ``table`` (d, k).

    Each cell is rounded to the nearest multiple of its centre's entry in ``steps``.
    """
    for first in range(start, stop, _TILE_COLUMNS):
        last = min(first + _TILE_COLUMNS, stop)
        for i in range(len(changed)):
            center = np.uintp(changed[i])
            per_one = 1 / steps[center]
            for j in range(first, last):
                table[np.uintp(j), center] = np.rint(centers[center, np.uintp(j)] * per_one)


@inline
def bound_distances(csr: Csr, row: int, filter_: Filter, scratch: Scratch) -> None:
    """Leave bounds on the row's reference distances in ``scratch.low`` and ``scratch.high``."""
    columns, data = row_of(csr, row)
    is_l2, scale, norm = filter_.is_l2, factor(csr.scales, row), csr.norms[row]
    if is_l2:
        _sum_cells(columns, data, filter_, True, scratch.sums)
    else:
        _sum_cells(columns, data, filter_, False, scratch.sums)

    root, underflow = np.sqrt(norm), _UNDERFLOW * max(scale, 1.0)
    n_steps = _SLACK * (root * np.sqrt(len(data)) if is_l2 else len(data))
    for lane in range(0, len(filter_.totals), DOUBLES):
        keep_rolled()
        total, steps = load(filter_.totals, lane), load(filter_.steps, lane)
        summed, most, quantization = load(scratch.sums, lane), norm + total, n_steps * steps
        estimate = most - 2 * scale * summed * steps if is_l2 else total + summed
        rounded = quantization + (2 * root * load(filter_.roots, lane) if is_l2 else most)
        per_cell = _EPSILON * rounded + _FINE * most + underflow * (1 + most)
        error = quantization + (len(data) + 8) * per_cell
        size, padding = magnitude(estimate) + error, load(filter_.padding, lane)
        low = where_less(size, np.inf, estimate - error, 0.0)  # An overflow tells nothing.
        high = where_less(size, np.inf, estimate + error, np.inf)
        store(scratch.low, lane, maximum(low, padding))
        store(scratch.high, lane, maximum(high, padding))


@inline
def _sum_cells(
    columns: np.ndarray, data: np.ndarray, filter_: Filter, is_l2: bool, out: np.ndarray
) -> None:
    """Fill ``out`` with each centre's sum over a row's stored cells.

    Two sums run at once: two vectors of centres, or for the last vector, two cells.
    """
    table, k, length = filter_.table, len(filter_.totals), len(data)
    width, zeros = table.shape[1], splat(np.float32(0))
    for lane in range(0, k, 2 * _LANES):
        a = b = zeros
        steps = load(filter_.steps_float32, lane)
        if lane + _LANES < k:
            later_steps = load(filter_.steps_float32, lane + _LANES)
            for i in range(length):
                offset = np.intp(columns[i]) * width + lane
                a = _add_cell(a, data[i], _load_int16(table, offset), steps, is_l2)
                b = _add_cell(b, data[i], _load_int16(table, offset + _LANES), later_steps, is_l2)
            store(out, lane + _LANES, b)
        else:
            if length & 1:
                quantized = _load_int16(table, np.intp(columns[0]) * width + lane)
                a = _add_cell(a, data[0], quantized, steps, is_l2)
            for pair in range(length >> 1):
                j, m = np.uintp(2 * pair + (length & 1)), np.uintp(2 * pair + (length & 1) + 1)
                here, there = np.intp(columns[j]) * width + lane, np.intp(columns[m]) * width + lane
                a = _add_cell(a, data[j], _load_int16(table, here), steps, is_l2)
                b = _add_cell(b, data[m], _load_int16(table, there), steps, is_l2)
            a = a + b
        store(out, lane, a)


@inline
def _add_cell(sums: Any, value: float, quantized: Any, steps: Any, is_l2: bool) -> Any:
    """Add one cell's terms. Products are left in steps, for the caller to multiply out."""
    x, c = splat(np.float32(value)), quantized * steps
    return add_product(sums, x, quantized) if is_l2 else sums + (magnitude(x - c) - magnitude(c))


@intrinsic
def _load_int16(typing: Any, table: Any, offset: Any) -> Any:
    """The 16 cells from ``offset`` on, as a float32 vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, table, *values)
        cells = lowering.load(builder, address, _LANES, context.get_value_type(table.dtype))
        return converted(context, builder, cells, table.dtype, types.float32)

    return Vector(types.float32)(table, types.intp), generate

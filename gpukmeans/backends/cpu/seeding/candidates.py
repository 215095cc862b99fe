"""The distances from some rows to a few candidate centres, right in the digits that count.

A cost uses only a distance's first 8 binary digits. So a fast sum serves, unless its error bound
straddles a change in those digits, and then the reference rechecks it. Candidates are rows, so they
are packed with no rounding. The only error is the sum's: at most an epsilon of the total for each
addition in its longest chain, and none for bytes in integers.

Small whole numbers and duplicates give distances that lie right on such a change, so every one
would be rechecked. But their sums do not round at all: see ``exact_limit``.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.conversion import coarse
from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.reference import reference_skipping_zeros
from gpukmeans.backends.cpu.seeding.state import BLOCK, State
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import cell, factor, view_as
from gpukmeans.backends.cpu.simd.columns import copy_columns, scaled
from gpukmeans.backends.cpu.simd.dot_tiles import (
    DOT_ROWS,
    dot_distances,
    plan_prefetch,
)
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_PAIRS, REGISTER_BYTES
from gpukmeans.backends.cpu.simd.panel_tiles import (
    panel_distances,
)
from gpukmeans.backends.cpu.simd.prefetching import prefetch_rows
from gpukmeans.backends.cpu.simd.vectors import VECTOR_BYTES, lanes_of, splat, store, where_less
from gpukmeans.backends.cpu.storage import fits_float32, lies_by_columns, round_up
from gpukmeans.backends.cpu.work_queue import add_atomically

_WHOLE_SUMS = 2.0**23
_WIDE = 64
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2
_AT_ONCE = 4


class Candidates(NamedTuple):
    """The rows (n, d) with their scales, and the candidates that they are measured against."""

    rows: np.ndarray
    scales: np.ndarray
    is_l2: bool
    centers: np.ndarray
    """Shape (candidates, d), float64."""
    packed_centers: np.ndarray
    """The same, padded both ways, in the narrowest type that is exact. An int32 holds two int16."""
    error: float
    """A sum in that type is within ``sum * error + underflow`` of the reference."""
    underflow: float


class NarrowBuffers(NamedTuple):
    """One thread's scratch space for narrow rows, which take a lane of a vector each."""

    distances: np.ndarray
    """Shape (padded candidates, BLOCK)."""
    columns: np.ndarray
    """Shape (d, BLOCK): the block's rows, one in each column."""


class WideBuffers(NamedTuple):
    """The same for wide rows, which are measured in dot tiles."""

    distances: np.ndarray
    packed: np.ndarray
    """Shape (DOT_ROWS, width)."""
    cursors: np.ndarray
    """See ``plan_prefetch``."""


def new_candidates(rows: np.ndarray, scales: np.ndarray, is_l2: bool, count: int) -> Candidates:
    """With room for ``count`` candidates."""
    n_columns, wide = rows.shape[1], _is_wide(rows)
    plain_bytes = rows.dtype == np.uint8 and not scales.size and n_columns <= _WIDEST_FOR_BYTES
    dtype: np.dtype
    if wide and plain_bytes and is_l2 and MULTIPLIES_PAIRS:
        dtype, n_cells, error, underflow = np.dtype(np.int32), -(-n_columns // 2), 0.0, 0.0
    else:
        limits = np.finfo(np.float32 if fits_float32(rows) and not scales.size else np.float64)
        dtype, n_cells = limits.dtype, n_columns
        longest_sum = n_columns * dtype.itemsize / REGISTER_BYTES if wide else n_columns
        # The reference rounds too, and adds all the columns in one chain.
        error = (longest_sum + 16) * float(limits.eps) + n_columns * 2.0**-53
        underflow = n_columns * float(limits.tiny)
    shape = round_up(count, _AT_ONCE), round_up(n_cells, VECTOR_BYTES // dtype.itemsize)
    centers = np.empty((count, n_columns))
    return Candidates(rows, scales, is_l2, centers, aligned(shape, dtype.type), error, underflow)


def new_buffers(candidates: Candidates) -> NarrowBuffers | WideBuffers:
    (count, width), dtype = candidates.packed_centers.shape, candidates.packed_centers.dtype.type
    distances = aligned((count, BLOCK), np.float64 if dtype is np.int32 else dtype)
    if _is_wide(candidates.rows):
        return WideBuffers(
            distances, aligned((DOT_ROWS, width), dtype), np.zeros(DOT_ROWS + 1, np.intp)
        )
    return NarrowBuffers(distances, aligned((candidates.rows.shape[1], BLOCK), dtype))


def exact_limit(points: ArrayPasses) -> float:
    """A fast sum below this is the reference distance itself. It may take a pass to find out."""
    scales, blocks = points.scales, map(points.stored, points.blocks())
    if (scales is None or _are_whole(scales)) and all(map(_are_whole, blocks)):
        return _WHOLE_SUMS  # No term is negative, so no partial sum was larger.
    # Unless the square of some difference can underflow, only equal rows give a sum of zero.
    smallest = points.extent.smallest * (
        1 if scales is None else scales.min(initial=1, where=scales > 0)
    )
    return math.ulp(0.0) if smallest > 2.0**-30 else 0.0


def _are_whole(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "iu" or bool((np.rint(cells) == cells).all())


def _is_wide(rows: np.ndarray) -> bool:
    return rows.shape[1] >= _WIDE and not lies_by_columns(rows)


def _pack_floats(rows: np.ndarray, row: int, scale: float, packed: np.ndarray, r: int) -> None:
    out = packed[r]
    if scale == 1:
        for j in range(rows.shape[1]):
            out[j] = cell(rows, row, j)
    else:
        for j in range(rows.shape[1]):
            out[j] = np.float64(cell(rows, row, j)) * scale


def _pack_pairs(rows: np.ndarray, row: int, scale: float, packed: np.ndarray, r: int) -> None:
    out = view_as(packed[r], np.int16)
    for j in range(rows.shape[1]):
        out[j] = cell(rows, row, j)


_pack_row = by_type(lambda *types: _pack_pairs if types[3].dtype.name == "int32" else _pack_floats)


@inline
def pack_candidates(candidates: Candidates) -> None:
    """Bring ``packed_centers`` up to date with ``centers``."""
    for c in range(len(candidates.centers)):
        _pack_row(candidates.centers, c, 1.0, candidates.packed_centers, c)


def _measure_narrow(
    candidates: Candidates, buffers: NarrowBuffers, indices: np.ndarray, first: int, last: int
) -> None:
    count, packed, columns = min(len(indices), BLOCK), candidates.packed_centers, buffers.columns
    zero = columns.dtype.type(0)
    copy_columns(candidates.rows, indices[:count], zero, scaled, candidates.scales, columns)
    lanes = lanes_of(splat(zero))
    for i in range(0, count, lanes):
        prefetch_rows(candidates.rows, indices[BLOCK + i : BLOCK + i + lanes])
        for c in range(first & -_AT_ONCE, last, _AT_ONCE):
            four = c, c + 1, c + 2, c + 3
            sums = panel_distances(candidates.is_l2, packed, four, columns, i, BLOCK, len(columns))
            for offset, vector in enumerate(sums):
                store(buffers.distances, (c + offset) * BLOCK + i, vector)


def _measure_wide(
    candidates: Candidates, buffers: WideBuffers, indices: np.ndarray, first: int, last: int
) -> None:
    rows, scales, is_l2 = candidates.rows, candidates.scales, candidates.is_l2
    distances, packed, cursors = buffers
    first &= -_AT_ONCE
    for i in range(0, min(len(indices), BLOCK), DOT_ROWS):
        for r in range(DOT_ROWS):
            row = indices[np.uintp(i + r)]
            _pack_row(rows, row, factor(scales, row), packed, r)
        n_tiles = (last - first + _AT_ONCE - 1) // _AT_ONCE
        plan_prefetch(cursors, rows, indices, i + DOT_ROWS, packed, n_tiles)
        for c in range(first, last, _AT_ONCE):
            four = c, c + 1, c + 2, c + 3
            dot_distances(is_l2, packed, candidates.packed_centers, four, distances, i, cursors)


measure = by_type(
    lambda candidates, buffers, *_: (
        _measure_wide if buffers.instance_class is WideBuffers else _measure_narrow
    )
)
"""Fill ``buffers.distances`` for the padded ``indices[:BLOCK]`` and candidates ``first:last``."""


@inline
def at_most(candidates: Candidates, state: State, limit: Any) -> Any:
    """The most that could be measured, in any rounding, where the reference is below a limit."""
    with_error = limit * (1 + 2 * candidates.error) + 2 * candidates.underflow
    return where_less(limit, state.exact_below, limit * (1 - 1 / _WHOLE_SUMS), with_error)


@inline
def rechecked(candidates: Candidates, state: State, measured: float, row: int, c: int) -> float:
    """A distance to candidate c with the reference's first 8 binary digits."""
    error = measured * candidates.error + candidates.underflow
    # Neither holds for infinity.
    if coarse(measured - error) == coarse(measured + error) or measured < state.exact_below:
        return measured
    add_atomically(state.n_rechecks, 0, 1)
    rows, scale = candidates.rows, factor(candidates.scales, row)
    return reference_skipping_zeros(rows, row, scale, candidates.centers, c, candidates.is_l2)

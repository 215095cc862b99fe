"""The reference distance of ``core.metric``, which alone decides which centre is nearest.

Each sum keeps its order of columns. The speed comes from running many sums at once.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine, unordered
from gpukmeans.backends.cpu.simd.cells import cell, factor, row_cells
from gpukmeans.backends.cpu.simd.columns import (
    columns_in_fours,
    factors_at,
    four_columns,
    one_column,
)
from gpukmeans.backends.cpu.simd.indices import low_bits
from gpukmeans.backends.cpu.simd.panel_tiles import (
    PANEL_ROWS,
    panel_magnitudes,
    panel_squares,
    panels_of,
    store_tile,
)
from gpukmeans.backends.cpu.simd.prefetching import prefetch_block
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    keep_rolled,
    lanes_less,
    load,
    lowest_bit,
    magnitude,
    splat,
    store,
)
from gpukmeans.backends.cpu.storage import round_up

_SURELY_FINITE = 1e100
_LEAST_FLOAT = 5e-324


@inline
def term(difference: Any, is_l2: bool) -> Any:
    """One column's part in a distance, for a scalar or a vector."""
    return difference * difference if is_l2 else magnitude(difference)


@inline
def _term(x: Any, scale: Any, c: Any, is_l2: bool) -> Any:
    # As a function of its own, this keeps its rounding when an ``unordered`` one calls it.
    return term(x * scale - c, is_l2)


def _distance(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, center: int, is_l2: bool
) -> float:
    distance = 0.0
    for j in range(rows.shape[1]):
        distance += _term(np.float64(cell(rows, row, j)), scale, cell(centers, center, j), is_l2)
    return distance


reference = inline(_distance)
unordered_reference = unordered(_distance)
"""The same terms, added in whatever order is fastest."""


@subroutine
def reference_skipping_zeros(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, center: int, is_l2: bool
) -> float:
    """The bits of ``reference``, sooner where most terms are zero, as they are where many tie."""
    distance, n_columns = 0.0, rows.shape[1]
    for first in range(0, n_columns, DOUBLES):
        if first + DOUBLES <= columns_in_fours(centers):
            theirs = load(centers[center], first)
            differences = magnitude(row_cells(rows, row, first) * scale - theirs)
            differing = lanes_less(differences, _LEAST_FLOAT) ^ low_bits(DOUBLES)
        else:
            differing = low_bits(min(DOUBLES, n_columns - first))
        while differing:
            j, differing = first + lowest_bit(differing), differing & differing - 1
            x = np.float64(cell(rows, row, j))
            distance += _term(x, scale, cell(centers, center, j), is_l2)
    return distance


@inline
def is_nearer(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, is_l2: bool, this: Any, that: Any
) -> bool:
    """Whether ``this`` centre is nearer than ``that`` by the reference, or ties and comes first.

    Each is a pair of a centre's index and its ``unordered_reference`` distance.
    """
    # Two sums of the same terms, in any orders, differ by less than this factor.
    slack = 1 + (rows.shape[1] + 1) * 2.0**-51
    if this[1] * slack < that[1] or that[1] * slack < this[1]:
        return this[1] < that[1]
    ours = reference_skipping_zeros(rows, row, scale, centers, this[0], is_l2)
    theirs = reference_skipping_zeros(rows, row, scale, centers, that[0], is_l2)
    return ours < theirs or (ours == theirs and this[0] < that[0])


@kernel
def own_distances(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    centers: np.ndarray,
    labels: np.ndarray,
    is_l2: bool,
    out: np.ndarray,
) -> None:
    """Fill ``out`` (m,) with the reference distance from row ``start + i`` to centre ``labels[i]``.

    ``rows`` is (n, d), ``centers`` (k, d) and ``labels`` (m,). A vector holds a row in each lane.
    """
    in_fours = min(columns_in_fours(rows), columns_in_fours(centers))
    in_vectors = len(out) & -DOUBLES
    for i in range(0, in_vectors, DOUBLES):
        row = start + i
        scale, sums = factors_at(scales, None, row), splat(0.0)
        for j in range(0, in_fours, 4):
            prefetch_block(rows, row + 2 * DOUBLES, DOUBLES, j, 4)
            theirs = four_columns(centers, labels, i, j, 0.0)
            for offset, x in enumerate(four_columns(rows, None, row, j, 0.0)):
                sums = sums + _term(x, scale, theirs[offset], is_l2)
        for j in range(in_fours, rows.shape[1]):
            keep_rolled()
            x, c = one_column(rows, None, row, j, 0.0), one_column(centers, labels, i, j, 0.0)
            sums = sums + _term(x, scale, c, is_l2)
        store(out, i, sums)
    for i in range(in_vectors, len(out)):
        out[i] = reference(rows, start + i, factor(scales, start + i), centers, labels[i], is_l2)


@kernel
def label_one_by_one(rows: np.ndarray, centers: np.ndarray, is_l2: bool, out: np.ndarray) -> bool:
    """Fill ``out`` (n,) with the nearest of ``centers`` (k, d) to each of ``rows`` (n, d).

    It needs no set-up. It returns False, and leaves ``out`` unfinished, at a huge or NaN distance.
    """
    for row in range(len(rows)):
        best = -1, np.inf
        for center in range(len(centers)):
            rival = center, unordered_reference(rows, row, 1.0, centers, center, is_l2)
            if not rival[1] < _SURELY_FINITE:
                return False
            if is_nearer(rows, row, 1.0, centers, is_l2, rival, best):
                best = rival
        out[row] = best[0]
    return True


def all_distances(
    rows: np.ndarray, scales: np.ndarray, block: slice, centers: np.ndarray, is_l2: bool
) -> np.ndarray:
    """The reference distances from a block of rows to every centre, of shape (block, k)."""
    panels, count = panels_of(centers), block.stop - block.start
    k, n_padded = len(centers), round_up(count, PANEL_ROWS)
    out = np.empty((n_padded + DOUBLES, k))
    widened = np.zeros((min(n_padded, 4 * PANEL_ROWS), rows.shape[1]))
    _fill_table(rows, scales, block.start, block.stop, panels, is_l2, widened, out)
    return out[:count]


@kernel
def _fill_table(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    panels: np.ndarray,
    is_l2: bool,
    widened: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` with the reference distances from ``rows[start:stop]`` to the centres.

    ``panels`` comes from ``panels_of``. ``out`` is (rows, k), with room for whole tiles and one
    vector more. ``widened`` (whole tiles, d) is scratch space for rows in float64, which share each
    panel while it is in cache.
    """
    for first in range(start, stop, len(widened)):
        count = min(len(widened), stop - first)
        for r in range(count):
            scale = factor(scales, first + r)
            for j in range(rows.shape[1]):
                widened[r, j] = np.float64(cell(rows, first + r, j)) * scale
        # The last panel may spill into the next row of ``out``, so it goes first.
        for panel in range(len(panels) - 1, -1, -1):
            offset = panel * panels.shape[2]
            for i in range(0, count, PANEL_ROWS):
                indices, tile = (i, i + 1, i + 2, i + 3, i + 4, i + 5), out[first - start + i :]
                if is_l2:
                    store_tile(panel_squares, widened, indices, panels, panel, tile, offset)
                else:
                    store_tile(panel_magnitudes, widened, indices, panels, panel, tile, offset)

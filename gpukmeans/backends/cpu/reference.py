"""The reference distance. Each sum keeps its order; the speed comes from running many at once."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.columns import (
    columns_in_fours,
    factors_at,
    four_columns,
    one_column,
)
from gpukmeans.backends.cpu.simd.fetching import prefetch_block
from gpukmeans.backends.cpu.simd.tiles import (
    TILE_ROWS,
    panel_magnitudes,
    panel_squares,
    panels_of,
    store_tile,
)
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, keep_rolled, magnitude, splat, store
from gpukmeans.backends.cpu.storage import round_up

_PLAINLY_FINITE = 1e100


@inline
def _term(x: Any, scale: Any, c: Any, is_l2: bool) -> Any:
    difference = x * scale - c
    return difference * difference if is_l2 else magnitude(difference)


def _distance(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, center: int, is_l2: bool
) -> float:
    distance = 0.0
    for j in range(rows.shape[1]):
        distance += _term(np.float64(cell(rows, row, j)), scale, cell(centers, center, j), is_l2)
    return distance


reference = inline(_distance)
nearly_reference = unordered(_distance)
"""The same terms, added in whatever order is fastest."""


@inline
def is_nearer(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, is_l2: bool, this: Any, that: Any
) -> bool:
    """Whether one centre beats another. Each comes with its ``nearly_reference`` distance."""
    # Two sums of the same terms, in any orders, differ by less than this share.
    blur = 1 + (rows.shape[1] + 1) * 2.0**-51
    if this[1] * blur < that[1] or that[1] * blur < this[1]:
        return this[1] < that[1]
    ours = reference(rows, row, scale, centers, this[0], is_l2)
    theirs = reference(rows, row, scale, centers, that[0], is_l2)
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
    """Fill ``out[i]`` for row ``start + i`` and centre ``labels[i]``, with a row in each lane."""
    in_fours, in_vectors = (
        min(columns_in_fours(rows), columns_in_fours(centers)),
        len(out) & -DOUBLES,
    )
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
    """Write each row's nearest centre, with no set-up. Returns whether every value was usable."""
    for row in range(len(rows)):
        best = -1, np.inf
        for center in range(len(centers)):
            rival = center, nearly_reference(rows, row, 1.0, centers, center, is_l2)
            if not rival[1] < _PLAINLY_FINITE:
                return False
            if is_nearer(rows, row, 1.0, centers, is_l2, rival, best):
                best = rival
        out[row] = best[0]
    return True


def all_distances(
    rows: np.ndarray, scales: np.ndarray, block: slice, centers: np.ndarray, is_l2: bool
) -> np.ndarray:
    panels, count = panels_of(centers), block.stop - block.start
    k, n_lines = len(centers), round_up(count, TILE_ROWS)
    out = np.empty((n_lines + DOUBLES, k))
    widened = np.zeros((min(n_lines, 4 * TILE_ROWS), rows.shape[1]))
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
    """Fill ``out`` for rows ``start:stop``. It needs room for whole tiles, and one vector more.

    ``widened`` is scratch space: whole tiles of rows, which share each panel while it is in cache.
    """
    for first in range(start, stop, len(widened)):
        count = min(len(widened), stop - first)
        for line in range(count):
            scale = factor(scales, first + line)
            for j in range(rows.shape[1]):
                widened[line, j] = np.float64(cell(rows, first + line, j)) * scale
        # The last panel may spill into the next line, so it goes first.
        for panel in range(len(panels) - 1, -1, -1):
            place = panel * panels.shape[2]
            for i in range(0, count, TILE_ROWS):
                picks, lines = (i, i + 1, i + 2, i + 3, i + 4, i + 5), out[first - start + i :]
                if is_l2:
                    store_tile(panel_squares, widened, picks, panels, panel, lines, place)
                else:
                    store_tile(panel_magnitudes, widened, picks, panels, panel, lines, place)

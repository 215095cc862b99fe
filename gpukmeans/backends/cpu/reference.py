"""The reference distance. Each sum keeps its order; the speed comes from running many at once."""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.storage import cell, factor, round_up
from gpukmeans.backends.cpu.tiles import TILE_ROWS, add_magnitude, add_square, panels_of, store_tile

CHAINS = 8
"""Sums that ``own_distances`` adds side by side."""

_WIDE = 32


@inline
def _term(x: float, scale: float, c: float, power: int) -> float:
    difference = np.float64(x) * scale - c
    return difference * difference if power == 2 else abs(difference)


def _distance(
    rows: np.ndarray, row: int, scale: float, centers: np.ndarray, center: int, power: int
) -> float:
    distance = 0.0
    for j in range(rows.shape[1]):
        distance += _term(cell(rows, row, j), scale, cell(centers, center, j), power)
    return distance


reference = inline(_distance)
nearly_reference = unordered(_distance)
"""The same terms, added in whatever order is fastest."""


@kernel
def own_distances(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    labels: np.ndarray,
    power: int,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out[start:stop]``. ``terms`` is scratch space of shape (CHAINS, d)."""
    n_columns = rows.shape[1]
    while n_columns >= _WIDE and start + CHAINS <= stop:
        for line in range(CHAINS):
            row = start + line
            scale, center = factor(scales, row), labels[row]
            for j in range(n_columns):
                terms[line, j] = _term(cell(rows, row, j), scale, cell(centers, center, j), power)
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        for j in range(n_columns):
            s0, s1, s2, s3 = s0 + terms[0, j], s1 + terms[1, j], s2 + terms[2, j], s3 + terms[3, j]
            s4, s5, s6, s7 = s4 + terms[4, j], s5 + terms[5, j], s6 + terms[6, j], s7 + terms[7, j]
        for distance in (s0, s1, s2, s3, s4, s5, s6, s7):
            out[start] = distance
            start += 1
    for row in range(start, stop):
        out[row] = reference(rows, row, factor(scales, row), centers, labels[row], power)


def all_distances(
    rows: np.ndarray, scales: np.ndarray, block: slice, centers: np.ndarray, power: int
) -> np.ndarray:
    panels, count = panels_of(centers), block.stop - block.start
    out = np.empty((round_up(count, TILE_ROWS), panels[:, 0].size))
    widened = np.zeros((min(len(out), 4 * TILE_ROWS), rows.shape[1]))
    _fill_table(rows, scales, block.start, block.stop, panels, power, widened, out)
    return out[:count, : len(centers)]


@kernel
def _fill_table(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    panels: np.ndarray,
    power: int,
    widened: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` for rows ``start:stop``. Both its sides must be rounded up to whole tiles.

    ``widened`` is scratch space: whole tiles of rows, which share each panel while it is in cache.
    """
    for first in range(start, stop, len(widened)):
        count = min(len(widened), stop - first)
        for line in range(count):
            scale = factor(scales, first + line)
            for j in range(rows.shape[1]):
                widened[line, j] = np.float64(cell(rows, first + line, j)) * scale
        for panel in range(len(panels)):
            place = panel * panels.shape[2]
            for i in range(0, count, TILE_ROWS):
                picks, lines = (i, i + 1, i + 2, i + 3, i + 4, i + 5), out[first - start + i :]
                if power == 2:
                    store_tile(add_square, widened, picks, panels, panel, lines, place)
                else:
                    store_tile(add_magnitude, widened, picks, panels, panel, lines, place)

"""``core.centred`` for dense rows, which are centred and multiplied a few at a time, in cache.

BLAS needs a float64 copy of the rows, which only a product that is large both ways repays.
"""

from collections.abc import Callable

import numpy as np

from gpukmeans.backends.cpu import gram
from gpukmeans.backends.cpu.jit import inline, kernel, subroutine
from gpukmeans.backends.cpu.simd.cells import row_cells
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_PAIRS
from gpukmeans.backends.cpu.simd.tiles import TILE_ROWS, panel_products, panels_of
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    add_product,
    keep_rolled,
    load,
    splat,
    store,
)
from gpukmeans.backends.cpu.storage import aligned, for_kernels, round_up
from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import slices
from gpukmeans.core.centred import Centred
from gpukmeans.support.caching import cached_property

_MOST_PAIRED_COLUMNS = 256
_MOST_COLUMNS, _MOST_AXES = 1 << 14, 64
_LINES = 4 * TILE_ROWS
_TASK_CELLS, _TASK_ROWS = 1 << 19, 512  # Each task has totals of its own to clear and add.
_ONE_GROUP = np.empty(0, np.intp)


class CpuCentred(Centred):
    if MULTIPLIES_PAIRS:
        byte_products = staticmethod(gram.byte_products)

    def __init__(self, origins: np.ndarray, axes: np.ndarray | None = None) -> None:
        super().__init__(origins, axes)
        self._width = origins.shape[1]
        self._suits = self._width <= _MOST_COLUMNS and (axes is None or axes.shape[1] <= _MOST_AXES)
        self.cells = 1 << 24 if self._suits else 0  # Threads share out each block.

    def squares(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._suits:
            return super().squares(block, groups)
        sums, squares = self._moments(block, groups, 1)
        return sums, squares[0]

    def products(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._width > _MOST_PAIRED_COLUMNS:
            return super().products(block, groups)
        sums, products = self._moments(block, groups, self._padded.shape[1] + TILE_ROWS)
        upper = np.triu(products[: self._width])
        return sums, upper + np.triu(upper, 1).T

    def scores(self, block: np.ndarray) -> np.ndarray:
        if not self._suits:
            return super().scores(block)
        out = np.empty((len(block), self.axes.shape[1]))
        _project(for_kernels(block), _ONE_GROUP, self._padded, self._panels, *self._room(), out)
        return out

    def scattered(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray]:
        if not self._suits:
            return super().scattered(block, groups)
        panels, origins = self._panels, self._padded

        def task(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
            out = aligned((self._width + TILE_ROWS, len(panels) * DOUBLES), np.float64)
            _scatter(rows, codes, origins, panels, *self._room(), out)
            return out

        return (self._add_up(task, block, groups)[: self._width, : self.axes.shape[1]],)

    def _moments(self, block: np.ndarray, groups: np.ndarray, height: int) -> list[np.ndarray]:
        origins, count = self._padded, len(self.origins)

        def task(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
            out = aligned((count + height, origins.shape[1]), np.float64)
            _add_moments(rows, codes, origins, self._lines(), out[:count], out[count:])
            return out

        return np.split(self._add_up(task, block, groups)[:, : self._width], [count])

    def _add_up(
        self, task: Callable[..., np.ndarray], block: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        rows, count, found = for_kernels(block), len(self.origins), {}

        def run(part: slice) -> None:
            codes = groups[part].astype(np.intp) if count > 1 else _ONE_GROUP
            found[part.start] = task(rows[part], codes)

        # The cuts and the order are fixed, so that the number of threads cannot change a digit.
        for_each(run, slices(len(rows), max(_TASK_CELLS // self._width, _TASK_ROWS, 4 * count)))
        return sum((found[start] for start in sorted(found)[1:]), found[0])

    def _lines(self) -> np.ndarray:
        # An odd number of cache lines wide, so that a column's cells do not evict each other.
        return aligned((_LINES, round_up(self._width, 2 * DOUBLES) + DOUBLES), np.float64)

    def _room(self) -> tuple[np.ndarray, np.ndarray]:
        return self._lines(), aligned((_LINES, len(self._panels) * DOUBLES), np.float64)

    @cached_property
    def _padded(self) -> np.ndarray:
        padded = aligned((len(self.origins), round_up(self._width, DOUBLES)), np.float64)
        padded[:, : self._width] = self.origins
        return padded

    @cached_property
    def _panels(self) -> np.ndarray:
        return panels_of(self.axes.T)


@kernel
def _add_moments(
    rows: np.ndarray,
    codes: np.ndarray,
    origins: np.ndarray,
    lines: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    """Squares if ``products`` has one row, or else its upper triangle."""
    width, stride = origins.shape[1], lines.shape[1]
    for first in range(0, len(rows), len(lines)):
        count = _centre(rows, codes, first, origins, lines)
        for j in range(0, width, DOUBLES):
            total, squares = splat(0.0), splat(0.0)
            for line in range(count):
                keep_rolled()
                cells = load(lines, line * stride + j)
                total, squares = total + cells, add_product(squares, cells, cells)
                if len(codes):
                    _add_to(sums, codes[np.uintp(first + line)] * width + j, cells)
            if not len(codes):
                _add_to(sums, j, total)
            if len(products) == 1:
                _add_to(products, j, squares)
            else:
                for i in range(0, min(j + DOUBLES, rows.shape[1]), TILE_ROWS):
                    _add_tile(lines, count, i, lines, j, products)


@kernel
def _project(
    rows: np.ndarray,
    codes: np.ndarray,
    origins: np.ndarray,
    panels: np.ndarray,
    lines: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(0, len(rows), len(lines)):
        count = _centre(rows, codes, first, origins, lines)
        _score(lines, count, panels, scores)
        for axis in range(out.shape[1]):
            for line in range(count):
                out[np.uintp(first + line), axis] = scores[line, axis]


@kernel
def _scatter(
    rows: np.ndarray,
    codes: np.ndarray,
    origins: np.ndarray,
    panels: np.ndarray,
    lines: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(0, len(rows), len(lines)):
        count = _centre(rows, codes, first, origins, lines)
        _score(lines, count, panels, scores)
        for i in range(0, rows.shape[1], TILE_ROWS):
            for j in range(0, scores.shape[1], DOUBLES):
                _add_tile(lines, count, i, scores, j, out)


@inline
def _centre(
    rows: np.ndarray, codes: np.ndarray, first: int, origins: np.ndarray, lines: np.ndarray
) -> int:
    """Fill the lines from a row on, and say how many."""
    count, width = min(len(lines), len(rows) - first), origins.shape[1]
    for line in range(count):
        origin = codes[np.uintp(first + line)] * width if len(codes) else 0
        for j in range(0, width, DOUBLES):
            keep_rolled()
            cells = row_cells(rows, first + line, j) - load(origins, origin + j)
            store(lines, line * lines.shape[1] + j, cells)
    return count


@subroutine
def _score(lines: np.ndarray, count: int, panels: np.ndarray, scores: np.ndarray) -> None:
    n_columns = panels.shape[1]
    for j in range(0, scores.shape[1], DOUBLES):
        for i in range(0, count, TILE_ROWS):
            sums = panel_products(lines, _six(i), panels, j * n_columns, DOUBLES, n_columns)
            for line, vector in enumerate(sums):
                store(scores, (i + line) * scores.shape[1] + j, vector)


@inline
def _add_tile(
    lines: np.ndarray, count: int, i: int, others: np.ndarray, j: int, out: np.ndarray
) -> None:
    """Add ``lines[:count].T @ others[:count]`` to a tile of ``out`` that starts at (i, j)."""
    sums = panel_products(lines.T, _six(i), others, j, others.shape[1], count)
    for line, vector in enumerate(sums):
        _add_to(out, (i + line) * out.shape[1] + j, vector)


@inline
def _six(i: int) -> tuple[int, ...]:
    return i, i + 1, i + 2, i + 3, i + 4, i + 5


@inline
def _add_to(out: np.ndarray, place: int, vector: np.ndarray) -> None:
    store(out, place, load(out, place) + vector)

"""``core.centred`` for dense rows, which are centred and multiplied a few at a time, in cache.

BLAS needs a float64 copy of the rows, which only a product that is large both ways repays.
"""

from collections.abc import Callable

import numpy as np

from gpukmeans.backends.cpu import few_axes, gram
from gpukmeans.backends.cpu.jit import inline, kernel, subroutine
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import row_cells
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_PAIRS
from gpukmeans.backends.cpu.simd.panel_tiles import PANEL_ROWS, panel_products, panels_of
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    add_product,
    keep_rolled,
    load,
    splat,
    store,
)
from gpukmeans.backends.cpu.storage import for_kernels, round_up
from gpukmeans.backends.cpu.tasks import add_matrices
from gpukmeans.backends.threads import add_up, gather
from gpukmeans.core.arrays import slices
from gpukmeans.core.batches import byte_sums
from gpukmeans.core.centred import MOST_COLUMNS_IN_TASKS, Centred
from gpukmeans.support.caching import cached_property

_MOST_PAIRED_COLUMNS = 256
_MOST_COLUMNS, _MOST_AXES = 1 << 14, 64
_BLOCK_ROWS = 4 * PANEL_ROWS
_TASK_CELLS, _TASK_ROWS = 1 << 19, 512  # Each task has totals of its own to clear and add.
_BLAS_TASKS, _BLAS_TASK_ROWS = 16, 1024
_ONE_GROUP = np.empty(0, np.intp)


class CpuCentred(Centred):
    """Kernels take ``origins`` (groups, padded d) and ``groups`` (n,), empty for one group."""

    if MULTIPLIES_PAIRS:
        byte_products = staticmethod(gram.byte_products)

    @staticmethod
    def byte_sums(block: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        parts = slices(len(block), max(4 * _TASK_CELLS // block.shape[1], 256 * n_groups))
        return add_up(lambda part: byte_sums(block[part], groups[part], n_groups), parts)

    def __init__(self, origins: np.ndarray, axes: np.ndarray | None = None) -> None:
        super().__init__(origins, axes)
        self._width = origins.shape[1]
        self._uses_kernels = self._width <= _MOST_COLUMNS and (
            axes is None or axes.shape[1] <= _MOST_AXES
        )
        self.cells = 1 << 24 if self._uses_kernels else 0  # Large, since threads divide each block.

    def squares(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._uses_kernels:
            return super().squares(block, groups)
        sums, squares = self._moments(block, groups, 1)
        return sums, squares[0]

    def products(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_blas = super().products
        if self._width > MOST_COLUMNS_IN_TASKS:
            return by_blas(block, groups)
        if self._width > _MOST_PAIRED_COLUMNS:
            length = max(-(-len(block) // _BLAS_TASKS), _BLAS_TASK_ROWS, 4 * len(self.origins))
            parts = slices(len(block), length)
            each = zip(*gather(lambda part: by_blas(block[part], groups[part]), parts), strict=True)
            sums, products = map(add_matrices, each)
            return sums, products
        sums, products = self._moments(block, groups, self._padded.shape[1] + PANEL_ROWS)
        upper = np.triu(products[: self._width])
        return sums, upper + np.triu(upper, 1).T

    def scores(self, block: np.ndarray) -> np.ndarray:
        if not self._uses_kernels:
            return super().scores(block)
        if few_axes.suits(block, self.axes.shape[1]):
            return few_axes.project(block, self._padded[0], self.axes)
        out = np.empty((len(block), self.axes.shape[1]))
        _project(for_kernels(block), _ONE_GROUP, self._padded, self._panels, *self._scratch(), out)
        return out

    def scattered(self, block: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray]:
        if not self._uses_kernels:
            return super().scattered(block, groups)
        panels, origins = self._panels, self._padded

        def task(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
            out = aligned((self._width + PANEL_ROWS, len(panels) * DOUBLES), np.float64)
            _scatter(rows, groups, origins, panels, *self._scratch(), out)
            return out

        return (self._add_up(task, block, groups)[: self._width, : self.axes.shape[1]],)

    def _moments(self, block: np.ndarray, groups: np.ndarray, height: int) -> list[np.ndarray]:
        """Each group's sum, and the products of ``_add_moments``, which have ``height`` rows."""
        origins, count = self._padded, len(self.origins)

        def task(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
            out = aligned((count + height, origins.shape[1]), np.float64)
            _add_moments(rows, groups, origins, self._centred_scratch(), out[:count], out[count:])
            return out

        return np.split(self._add_up(task, block, groups)[:, : self._width], [count])

    def _add_up(
        self, task: Callable[..., np.ndarray], block: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        rows, count = for_kernels(block), len(self.origins)

        def run(part: slice) -> np.ndarray:
            return task(rows[part], groups[part].astype(np.intp) if count > 1 else _ONE_GROUP)

        # The cuts and the order are fixed, so that the number of threads cannot change a digit.
        length = max(_TASK_CELLS // self._width, _TASK_ROWS, 4 * count)
        return add_matrices(gather(run, slices(len(rows), length)))

    def _centred_scratch(self) -> np.ndarray:
        # An odd number of cache lines wide, so that a column's cells do not evict each other.
        return aligned((_BLOCK_ROWS, round_up(self._width, 2 * DOUBLES) + DOUBLES), np.float64)

    def _scratch(self) -> tuple[np.ndarray, np.ndarray]:
        return self._centred_scratch(), aligned(
            (_BLOCK_ROWS, len(self._panels) * DOUBLES), np.float64
        )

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
    groups: np.ndarray,
    origins: np.ndarray,
    centred: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add the centred rows to ``sums`` (groups, padded d), and their products to ``products``.

    If ``products`` has one row it gets the squares. Otherwise it is (padded d + PANEL_ROWS, padded
    d), and only its upper triangle has meaning. ``centred`` (block, padded d) is scratch space.
    """
    width, stride = origins.shape[1], centred.shape[1]
    for first in range(0, len(rows), len(centred)):
        count = _centre(rows, groups, first, origins, centred)
        for j in range(0, width, DOUBLES):
            total, squares = splat(0.0), splat(0.0)
            for r in range(count):
                keep_rolled()
                cells = load(centred, r * stride + j)
                total, squares = total + cells, add_product(squares, cells, cells)
                if len(groups):
                    _add_to(sums, groups[np.uintp(first + r)] * width + j, cells)
            if not len(groups):
                _add_to(sums, j, total)
            if len(products) == 1:
                _add_to(products, j, squares)
            else:
                for i in range(0, min(j + DOUBLES, rows.shape[1]), PANEL_ROWS):
                    _add_tile(centred, count, i, centred, j, products)


@kernel
def _project(
    rows: np.ndarray,
    groups: np.ndarray,
    origins: np.ndarray,
    panels: np.ndarray,
    centred: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out`` (n, axes) with the centred rows times the axes.

    ``panels`` holds the axes as ``panels_of`` lays them out. ``centred`` (block, padded d) and
    ``scores`` (block, padded axes) are scratch space.
    """
    for first in range(0, len(rows), len(centred)):
        count = _centre(rows, groups, first, origins, centred)
        _score(centred, count, panels, scores)
        for axis in range(out.shape[1]):
            for r in range(count):
                out[np.uintp(first + r), axis] = scores[r, axis]


@kernel
def _scatter(
    rows: np.ndarray,
    groups: np.ndarray,
    origins: np.ndarray,
    panels: np.ndarray,
    centred: np.ndarray,
    scores: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add ``X.T @ X @ axes`` to ``out`` (d + PANEL_ROWS, padded axes), for the centred rows X.

    The other arrays are as in ``_project``.
    """
    for first in range(0, len(rows), len(centred)):
        count = _centre(rows, groups, first, origins, centred)
        _score(centred, count, panels, scores)
        for i in range(0, rows.shape[1], PANEL_ROWS):
            for j in range(0, scores.shape[1], DOUBLES):
                _add_tile(centred, count, i, scores, j, out)


@inline
def _centre(
    rows: np.ndarray, groups: np.ndarray, first: int, origins: np.ndarray, centred: np.ndarray
) -> int:
    """Fill ``centred`` with the rows from ``first`` on, less their origins. Returns how many."""
    count, width = min(len(centred), len(rows) - first), origins.shape[1]
    for r in range(count):
        origin = groups[np.uintp(first + r)] * width if len(groups) else 0
        for j in range(0, width, DOUBLES):
            keep_rolled()
            cells = row_cells(rows, first + r, j) - load(origins, origin + j)
            store(centred, r * centred.shape[1] + j, cells)
    return count


@subroutine
def _score(centred: np.ndarray, count: int, panels: np.ndarray, scores: np.ndarray) -> None:
    """Write ``centred[:count] @ axes`` to ``scores``."""
    n_columns = panels.shape[1]
    for j in range(0, scores.shape[1], DOUBLES):
        for i in range(0, count, PANEL_ROWS):
            sums = panel_products(centred, _six(i), panels, j * n_columns, DOUBLES, n_columns)
            for r, vector in enumerate(sums):
                store(scores, (i + r) * scores.shape[1] + j, vector)


@inline
def _add_tile(
    centred: np.ndarray, count: int, i: int, others: np.ndarray, j: int, out: np.ndarray
) -> None:
    """Add the tile at (i, j) of ``centred[:count].T @ others[:count]`` to ``out``."""
    sums = panel_products(centred.T, _six(i), others, j, others.shape[1], count)
    for r, vector in enumerate(sums):
        _add_to(out, (i + r) * out.shape[1] + j, vector)


@inline
def _six(i: int) -> tuple[int, ...]:
    return i, i + 1, i + 2, i + 3, i + 4, i + 5


@inline
def _add_to(out: np.ndarray, offset: int, vector: np.ndarray) -> None:
    store(out, offset, load(out, offset) + vector)

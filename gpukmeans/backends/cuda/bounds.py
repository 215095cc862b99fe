"""Hamerly's bounds, and the rows that they leave unsettled. It is the host's side of bounds.cu."""

from typing import Any

import numpy as np

from gpukmeans.backends.cuda.launch import Kernel, ceil_div
from gpukmeans.backends.cuda.normalization import FilterRows, Normalization
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import Array, namespace

_PIECE_BYTES = 16


class Bounds:
    """The list of unsettled rows stays on the GPU, so the host queues work for all the rows."""

    def __init__(self, source: FilterRows, k: int, shape: tuple[int, int], dtype: np.dtype) -> None:
        """A gathered batch has at most this ``shape``, and cells of this ``dtype``."""
        xp, (n_rows, n_columns) = namespace(source.norms), source.rows.cells.shape
        self._source = source
        self.gaps = xp.zeros(n_rows, np.float32)
        self._previous, self._drifts = xp.zeros((k, n_columns)), xp.empty(k, np.float32)
        self._listed, self._n_listed = xp.empty(n_rows, np.int64), xp.zeros(1, np.uint64)

        self._pieces = ceil_div(shape[1] * dtype.itemsize, _PIECE_BYTES)
        self._cells = xp.empty((shape[0], self._pieces * _PIECE_BYTES // dtype.itemsize), dtype)
        self._defines = ("GATHERED", 1), ("OPERAND_BYTES", dtype.itemsize)
        rows = KernelRows(self._cells[:, : shape[1]], None, source.rows.is_l2)
        unchanged = Normalization(1.0, xp.zeros(shape[1], np.float32))
        self.gathered = FilterRows(rows, unchanged, source.norms)

    def list_unsettled(self, centers: Array, labels: Array, status: Array | None) -> None:
        """List the rows that may not keep the ``labels`` that the last centres gave them."""
        (rows, normalization, _), k, drifts = self._source, len(centers), self._drifts
        moved = centers, *centers.shape, normalization.factor, rows.is_l2, self._previous, drifts
        self._kernel("measure_drifts").over(32 * k, 128, *moved, self._n_listed, status)
        self._kernel("list_unsettled").over(
            len(labels),
            256,
            *(len(labels), labels, drifts, k, self.gaps, self._listed, self._n_listed, status),
        )

    def batch(self, part: slice) -> tuple[Any, ...]:
        """A kernel's ``BATCH`` parameters, for a part of the list."""
        return part.stop - part.start, self._listed[part], self._n_listed, part.start

    def gather(self, part: slice, status: Array | None) -> tuple[Any, ...]:
        """Convert a part of the list's rows, and return a filter's first parameters for them."""
        (rows, normalization, norms), size = self._source, part.stop - part.start
        lanes = min(32, 1 << (self._pieces - 1).bit_length())
        # Most launches find few rows or none, so they get no more blocks than fill the card.
        self._kernel("gather").over(
            min(size * lanes, 2048 * rows.multiprocessors),
            256,
            *(*rows.arguments(), *normalization, *self.batch(part)),
            *(self._pieces, lanes, self._cells, status),
        )
        return *self.gathered.rows.arguments(slice(size)), *self.gathered.normalization, norms

    def _kernel(self, name: str) -> Kernel:
        return self._source.rows.kernel("bounds.cu", name, self._defines)

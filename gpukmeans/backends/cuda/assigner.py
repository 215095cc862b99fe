"""Each row's nearest centre: a filter makes a shortlist, and float64 settles what it leaves."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpukmeans.backends.cuda.launch import Defines, ceil_div, row_arguments
from gpukmeans.core.arrays import Array, slices

if TYPE_CHECKING:
    from gpukmeans.backends.cuda.points import CudaPoints

MASK_WORDS = 1 << 24
"""The workspace, in which a batch of rows gets one bit for each centre."""

_NARROW = 8
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2
_WIDEST_FOR_HALVES = 1 << 16
_FEW_TILES = 4


class Plan(NamedTuple):
    """Which filter runs. With no tiles it is kernels/differences.cu, and otherwise products.cu."""

    tiles: int = 0
    bytes: bool = False
    aligned: bool = False

    @classmethod
    def choose(cls, points: CudaPoints, k: int) -> Plan:
        rows, n_columns = points.rows, points.shape[1]
        if not points.metric.is_l2 or not _NARROW < n_columns <= _WIDEST_FOR_HALVES:
            return cls()
        if points.holds_bytes and n_columns > _WIDEST_FOR_BYTES:
            return cls()
        lengths = rows.data.ptr, rows.strides[0], n_columns * rows.itemsize
        aligned = rows.strides[1] == rows.itemsize and not any(length % 16 for length in lengths)
        return cls.for_products(k, rows.itemsize, points.holds_bytes, aligned)

    @classmethod
    def for_products(cls, k: int, cell_bytes: int, as_bytes: bool, aligned: bool) -> Plan:
        few = cls(_FEW_TILES, as_bytes, aligned)
        if k <= 8 * few.span:
            return few
        # Wide cells and single loads leave fewer registers for the products.
        return few._replace(tiles=16 if aligned and cell_bytes < 8 else 8)

    @property
    def span(self) -> int:
        """The centres in a word of a mask."""
        return self.tiles * (1 if self.bytes else 2) or 16

    @property
    def defines(self) -> Defines:
        return ("TILES", self.tiles), ("BYTES", int(self.bytes)), ("ALIGNED", int(self.aligned))


class Assigner:
    """Holds all the memory that it needs, so that its launches can be captured in a graph."""

    def __init__(self, points: CudaPoints, k: int, plan: Plan) -> None:
        xp, (n_rows, n_columns) = points.xp, points.shape
        self.k, self.labels = k, xp.empty(n_rows, np.int32)
        # Keeping no reference to the points lets their memory go as soon as they do.
        self._rows, self._scales, self._is_l2 = points.rows, points.scales, points.metric.is_l2
        self._plan, self._frame = plan, points.frame
        self._sizes = points.sizes_in_halves if plan.tiles else points.sizes_in_singles
        self._settle = points.kernel("rows.cu", "settle")

        words = ceil_div(k, 4 * plan.span) * 4 if plan.tiles else ceil_div(k, plan.span)
        self._batch = max(MASK_WORDS // words, 1)
        if self._batch > (wave := 256 * points.multiprocessors):
            self._batch -= self._batch % wave
        self._masks = xp.empty(words * min(self._batch, n_rows), np.uint32)
        if plan.tiles:
            self._pack = points.kernel("products.cu", "pack", plan.defines)
            self._shortlist = points.kernel("products.cu", "shortlist", plan.defines)
            slots, chunk = words * plan.span, 64 if plan.bytes else 32
            packed = xp.empty((slots, ceil_div(n_columns, chunk) * chunk), np.uint16)
            self._packed = (
                packed.view(np.uint8) if plan.bytes else packed,
                xp.empty(slots, np.float32),
                xp.empty((slots, 2), np.float32),
            )
        else:
            self._shortlist = points.differences("shortlist")

    def assign(self, centers: Array, status: Array | None = None) -> Array:
        """Queue the work. It does nothing if ``status`` is set by the time that it runs."""
        k, (n_rows, n_columns), frame = self.k, self._rows.shape, self._frame
        seen: tuple[Array, ...] = (centers,)
        if self._plan.tiles:
            seen = self._packed
            self._pack(len(seen[0]), 256, centers, k, n_columns, *frame, *seen, status)
        for batch in slices(n_rows, self._batch):
            count, scales = batch.stop - batch.start, self._scales
            rows = row_arguments(self._rows[batch], None if scales is None else scales[batch])
            sizes, masks, labels = self._sizes[batch], self._masks, self.labels[batch]
            self._shortlist.over(count, 128, *rows, *frame, sizes, *seen, k, masks, labels, status)
            doubts = masks, self._plan.span, labels
            self._settle.over(4 * count, 128, *rows, centers, k, self._is_l2, *doubts, status)
        return self.labels

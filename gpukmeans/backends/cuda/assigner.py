"""Each row's nearest centre: a filter makes a shortlist, and an exact recheck picks from it."""

from typing import Any, NamedTuple, Self

import numpy as np

from gpukmeans.backends.cuda.bounds import Bounds
from gpukmeans.backends.cuda.launch import Defines, ceil_div
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import Array, namespace, slices

MASK_WORDS = 1 << 24
"""The 32-bit words that hold a batch's shortlists, with one bit for each row and centre."""

_NARROW = 8  # Rows of up to this many columns take the float32 filter.
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2  # A product must fit in int32.
_WIDEST_FOR_FLOAT16 = 1 << 16  # The error bound in products.cu holds up to here.
_FEW_TILES, _MANY_TILES = 4, 16
_MOST_IN_PLACE = 64  # With more centres, or half as many for bytes, gathering the rows pays.
_GATHERED_BYTES, _MOST_GATHERED_BYTES = 1 << 26, 1 << 29


class Plan(NamedTuple):
    """Which filter runs: float32 differences (differences.cu) or tensor cores (products.cu)."""

    uses_tensor_cores: bool
    gathers: bool
    """Whether bounds skip the settled rows, and the others are converted before the filter runs."""
    bytes: bool = False
    """Whether the tensor cores multiply 8-bit integers. Otherwise they multiply float16."""
    aligned: bool = False
    """Whether the tensor cores' rows can be read 16 bytes at a time."""

    @classmethod
    def choose(cls, rows: KernelRows, k: int) -> Self:
        cells, n_columns = rows.cells, rows.cells.shape[1]
        widest = _WIDEST_FOR_BYTES if rows.are_bytes else _WIDEST_FOR_FLOAT16
        if not (rows.is_l2 and _NARROW < n_columns <= widest):
            return cls(False, k > _MOST_IN_PLACE)
        gathers = k > _MOST_IN_PLACE // (2 if rows.are_bytes else 1)
        lengths = cells.data.ptr, cells.strides[0], n_columns * cells.itemsize
        aligned = cells.strides[1] == cells.itemsize and not any(each % 16 for each in lengths)
        return cls(True, gathers, rows.are_bytes, aligned or gathers)

    @property
    def tiles(self) -> int:
        """How many tensor-core tiles wide a panel of centres is."""
        return _MANY_TILES if self.gathers else _FEW_TILES

    @property
    def centers_per_word(self) -> int:
        """How many centres share one word of a row's shortlist."""
        return self.tiles * (1 if self.bytes else 2) if self.uses_tensor_cores else 16

    @property
    def operand(self) -> np.dtype:
        """The type of the cells that the filter works on."""
        return np.dtype("u1" if self.bytes else "f2" if self.uses_tensor_cores else "f4")

    @property
    def defines(self) -> Defines:
        products = ("TILES", self.tiles), ("BYTES", int(self.bytes)), ("ALIGNED", int(self.aligned))
        return ("GATHERED", int(self.gathers)), *(products if self.uses_tensor_cores else ())


class Assigner:
    """Holds all the memory that it needs, so that its launches can be captured in a graph."""

    def __init__(self, filter_rows: FilterRows, k: int, plan: Plan) -> None:
        rows = filter_rows.rows
        xp, (n_rows, n_columns) = namespace(rows.cells), rows.cells.shape
        self.k, self.labels = k, (xp.zeros if plan.gathers else xp.empty)(n_rows, np.int32)
        self._filter_rows, self._plan = filter_rows, plan
        self._recheck = rows.kernel("recheck.cu", "recheck", plan.defines[:1])

        words, width = ceil_div(k, plan.centers_per_word), n_columns
        if plan.uses_tensor_cores:
            words = 4 * ceil_div(words, 4)  # A panel of centres fills four words.
            padded_k, chunk = words * plan.centers_per_word, 64 if plan.bytes else 32
            width = ceil_div(n_columns, chunk) * chunk
            panels = xp.empty((padded_k, width), np.uint16)
            self._rounded: tuple[Array, ...] = (
                panels.view(np.uint8) if plan.bytes else panels,
                xp.empty(padded_k, np.float32),
                xp.empty((padded_k, 2), np.float32),
            )
        else:
            self._rounded = (xp.empty((k, n_columns, 2), np.float32),)

        self._batch = min(_batch_size(rows, words, width, plan), n_rows)
        self._masks = xp.empty(words * self._batch, np.uint32)
        self._bounds = None
        if plan.gathers:
            self._bounds = Bounds(filter_rows, k, (self._batch, width), plan.operand)
            rows = self._bounds.gathered.rows
        file = "products.cu" if plan.uses_tensor_cores else "differences.cu"
        self._shortlist = rows.metric_kernel(file, "shortlist", plan.defines)

    def assign(self, centers: Array, status: Array | None = None) -> Array:
        """Queue the work. It does nothing if ``status``, a ``State``'s, shows a halted run."""
        rows, bounds, k, masks = self._filter_rows.rows, self._bounds, self.k, self._masks
        self._round(centers, status)
        if bounds:
            bounds.list_unsettled(centers, self.labels, status)
        for part in slices(len(self.labels), self._batch):
            size = part.stop - part.start
            batch: tuple[Any, ...]
            if bounds:  # A batch is then a part of the list, which may name any rows.
                batch, block, gaps = bounds.batch(part), slice(None), bounds.gaps
                seen = bounds.gather(part, status)
            else:
                batch, block, gaps = (size, None, None, 0), part, None
                seen = self._filter_rows.arguments(part)
            labels = self.labels[block]
            self._shortlist.over(
                size, 128, *seen, *self._rounded, k, *batch, masks, labels, gaps, status
            )
            self._recheck.over(
                4 * size,
                128,
                *(*rows.arguments(block), centers, k, rows.is_l2, *batch),
                *(masks, self._plan.centers_per_word, labels, status),
            )
        return self.labels

    def _round(self, centers: Array, status: Array | None) -> None:
        (rows, normalization, _), rounded = self._filter_rows, self._rounded
        if self._plan.uses_tensor_cores:
            rows.kernel("products.cu", "pack", self._plan.defines)(
                len(rounded[0]), 256, centers, *centers.shape, *normalization, *rounded, status
            )
        else:
            self._filter_rows.round_centers(centers, rounded[0], status)


def _batch_size(rows: KernelRows, words: int, width: int, plan: Plan) -> int:
    size, wave = MASK_WORDS // words, 256 * rows.multiprocessors
    if plan.gathers:  # Very wide rows get more room, so that they too can fill the card.
        row_bytes = width * plan.operand.itemsize
        most = max(_GATHERED_BYTES // row_bytes, min(wave, _MOST_GATHERED_BYTES // row_bytes))
        size = min(size, most)
    # A whole number of blocks for each multiprocessor leaves none of them idle at the end.
    return size - size % wave if size > wave else max(size, 1)

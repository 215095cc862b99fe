"""Each row's nearest centre: a filter makes a shortlist, and an exact recheck picks from it."""

from typing import NamedTuple, Self

import numpy as np

from gpukmeans.backends.cuda.launch import Defines, ceil_div
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import Array, namespace, slices

MASK_WORDS = 1 << 24
"""The 32-bit words that hold a batch's shortlists, with one bit for each row and centre."""

_NARROW = 8  # Rows of up to this many columns take the float32 filter.
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2  # A product must fit in int32.
_WIDEST_FOR_FLOAT16 = 1 << 16  # The error bound in products.cu holds up to here.
_FEW_TILES = 4


class Plan(NamedTuple):
    """Which filter runs: float32 differences (differences.cu) or tensor cores (products.cu)."""

    tiles: int = 0
    """How many tensor-core tiles wide a panel of centres is, or 0 for float32 differences."""
    bytes: bool = False
    """Whether the tensor cores multiply 8-bit integers. Otherwise they multiply float16."""
    aligned: bool = False
    """Whether a row can be read 16 bytes at a time."""

    @classmethod
    def choose(cls, rows: KernelRows, k: int) -> Self:
        cells, n_columns = rows.cells, rows.cells.shape[1]
        widest = _WIDEST_FOR_BYTES if rows.are_bytes else _WIDEST_FOR_FLOAT16
        if not (rows.is_l2 and _NARROW < n_columns <= widest):
            return cls()
        lengths = cells.data.ptr, cells.strides[0], n_columns * cells.itemsize
        aligned = cells.strides[1] == cells.itemsize and not any(each % 16 for each in lengths)
        return cls.for_products(k, cells.itemsize, rows.are_bytes, aligned)

    @classmethod
    def for_products(cls, k: int, cell_bytes: int, as_bytes: bool, aligned: bool) -> Self:
        narrow = cls(_FEW_TILES, as_bytes, aligned)
        if k <= 8 * narrow.centers_per_word:
            return narrow
        # Wide cells and unaligned loads leave fewer registers for the products.
        return narrow._replace(tiles=16 if aligned and cell_bytes < 8 else 8)

    @property
    def uses_tensor_cores(self) -> bool:
        return self.tiles > 0

    @property
    def centers_per_word(self) -> int:
        """How many centres share one word of a row's shortlist."""
        return self.tiles * (1 if self.bytes else 2) if self.uses_tensor_cores else 16

    @property
    def defines(self) -> Defines:
        return ("TILES", self.tiles), ("BYTES", int(self.bytes)), ("ALIGNED", int(self.aligned))


class Assigner:
    """Holds all the memory that it needs, so that its launches can be captured in a graph."""

    def __init__(self, filter_rows: FilterRows, k: int, plan: Plan) -> None:
        rows = filter_rows.rows
        xp, (n_rows, n_columns) = namespace(rows.cells), rows.cells.shape
        self.k, self.labels = k, xp.empty(n_rows, np.int32)
        self._filter_rows, self._plan = filter_rows, plan
        self._recheck = rows.kernel("rows.cu", "recheck")

        words = ceil_div(k, plan.centers_per_word)
        if plan.uses_tensor_cores:
            words = 4 * ceil_div(words, 4)  # A panel of centres fills four words.
            self._pack = rows.kernel("products.cu", "pack", plan.defines)
            self._shortlist = rows.kernel("products.cu", "shortlist", plan.defines)
            padded_k, chunk = words * plan.centers_per_word, 64 if plan.bytes else 32
            panels = xp.empty((padded_k, ceil_div(n_columns, chunk) * chunk), np.uint16)
            self._packed = (
                panels.view(np.uint8) if plan.bytes else panels,
                xp.empty(padded_k, np.float32),
                xp.empty((padded_k, 2), np.float32),
            )
        else:
            self._shortlist = rows.differences_kernel("shortlist")
        self._batch = max(MASK_WORDS // words, 1)
        # A whole number of blocks for each multiprocessor leaves none of them idle at the end.
        if self._batch > (wave := 256 * rows.multiprocessors):
            self._batch -= self._batch % wave
        self._masks = xp.empty(words * min(self._batch, n_rows), np.uint32)

    def assign(self, centers: Array, status: Array | None = None) -> Array:
        """Queue the work. It does nothing if ``status``, a ``State``'s, shows a halted run."""
        (rows, normalization, _), k, masks = self._filter_rows, self.k, self._masks
        scored: tuple[Array, ...] = (centers,)
        if self._plan.uses_tensor_cores:
            scored = self._packed
            self._pack(
                len(scored[0]), 256, centers, *centers.shape, *normalization, *scored, status
            )
        for batch in slices(len(self.labels), self._batch):
            count, labels = batch.stop - batch.start, self.labels[batch]
            self._shortlist.over(
                count, 128, *self._filter_rows.arguments(batch), *scored, k, masks, labels, status
            )
            self._recheck.over(
                4 * count,
                128,
                *(*rows.arguments(batch), centers, k, rows.is_l2),
                *(masks, self._plan.centers_per_word, labels, status),
            )
        return self.labels

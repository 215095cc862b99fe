"""The origin and the scale at which the filters see rows and centres.

Low precision keeps more digits of values that lie near 0, and has room only for a few magnitudes.
Labels do not depend on the choice: a poor one only sends more rows to the exact recheck.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda.launch import ceil_div, real_for
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import Array, namespace, to_host

_SAMPLE_ROWS = 31
_CHUNK = 64
_LARGEST_EXPONENT = 490  # A larger factor would magnify what the reference loses to underflow.


class Normalization(NamedTuple):
    """A filter sees a cell as ``cell * factor + shifts[column]``."""

    factor: float
    """A power of two, so that it rounds nothing."""
    shifts: Array
    """One for each column, padded with zeros to whole chunks."""

    @classmethod
    def of(cls, points: ArrayPoints, rows: KernelRows) -> Self:
        n_rows, n_columns = points.shape
        shifts = np.zeros(ceil_div(n_columns, _CHUNK) * _CHUNK, real_for(rows.cells.dtype))
        if rows.are_bytes:
            return cls(1.0, points.xp.zeros(len(shifts), shifts.dtype))

        # The origin and the spread are medians of a sample, so that outliers cannot move them.
        sample = to_host(points.take(slice(0, None, ceil_div(n_rows, _SAMPLE_ROWS))))
        origin = np.sort(sample, axis=0)[len(sample) // 2]
        spreads = np.sort(abs(sample - origin).max(axis=1))
        spreads = spreads[spreads > 0]
        spread = spreads[len(spreads) // 2] if len(spreads) else points.extent.largest
        most = min(_LARGEST_EXPONENT, np.finfo(shifts.dtype).maxexp - 2)
        factor = math.ldexp(1.0, max(-most, min(-math.frexp(spread)[1], most)))
        # Rows about zero stay where they are, and then float16 rows need no rounding at all.
        if abs(origin).max() > spread / 2:
            with np.errstate(over="ignore"):
                shifts[:n_columns] = -origin * factor
        return cls(factor, points.xp.asarray(shifts))


class FilterRows(NamedTuple):
    """Rows, with what a filter must know of them to bound its error."""

    rows: KernelRows
    normalization: Normalization
    norms: Array
    """Shape (n, 2): each row's norm once it is rounded, and a bound on that rounding."""

    @classmethod
    def of(cls, rows: KernelRows, normalization: Normalization, as_float16: bool) -> Self:
        norms = namespace(rows.cells).empty((len(rows.cells), 2), np.float32)
        rows.kernel("setup.cu", "measure_norms").over(
            len(norms) * rows.lanes_per_row,
            256,
            *(*rows.arguments(), *normalization, rows.is_l2, as_float16, rows.lanes_per_row, norms),
        )
        return cls(rows, normalization, norms)

    def arguments(self, block: slice = slice(None)) -> tuple[Array, ...]:
        """The first parameters of a filter's kernel."""
        return *self.rows.arguments(block), *self.normalization, self.norms[block]

    def against(self, centers: Array, block: slice = slice(None)) -> tuple[Array, ...]:
        """The same, and then some centres both rounded and as they are."""
        xp = namespace(centers)
        centers, rounded = xp.ascontiguousarray(centers), xp.empty((*centers.shape, 2), np.float32)
        self.round_centers(centers, rounded)
        return *self.arguments(block), rounded, centers

    def round_centers(self, centers: Array, rounded: Array, status: Array | None = None) -> None:
        """Normalize each cell, and split it into two float32."""
        cells = centers, centers.size, centers.shape[-1]
        self.rows.kernel("setup.cu", "round_centers").over(
            centers.size, 256, *cells, *self.normalization, rounded, status
        )

    @property
    def unit(self) -> float:
        """The reference distance that a normalized one of 1 stands for."""
        return self.normalization.factor ** (-2 if self.rows.is_l2 else -1)

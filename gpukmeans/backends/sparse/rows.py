"""Compressed rows on either device."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, namespace, to_host
from gpukmeans.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class SparseRows:
    """CSR with ascending columns and no stored zero, so that equal rows are stored alike."""

    indptr: Array
    indices: Array
    data: Array
    n_columns: int

    @classmethod
    def of(cls, matrix: Any, xp: Namespace = np) -> "SparseRows":
        """From a canonical SciPy matrix. Only what is not in the kernels' form is copied."""
        if not (matrix.data != 0).all():
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        index = np.int32 if matrix.shape[1] < 1 << 31 else np.int64
        real = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
        parts = (matrix.indptr, np.int64), (matrix.indices, index), (matrix.data, real)
        indptr, indices, data = (xp.asarray(part, dtype, "C") for part, dtype in parts)
        return cls(indptr, indices, data, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, rows: Array | slice) -> "SparseRows":
        xp = namespace(self.data)
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            first, last = int(self._starts[start]), int(self._starts[stop])
            indptr, cells = self.indptr[start : stop + 1] - first, slice(first, last)
        else:
            starts = self.indptr[:-1][rows]
            indptr = xp.zeros(len(starts) + 1, np.int64)
            indptr[1:] = (self.indptr[1:][rows] - starts).cumsum()
            cells = xp.arange(int(indptr[-1])) + _spread(starts - indptr[:-1], indptr)
        return SparseRows(indptr, self.indices[cells], self.data[cells], self.n_columns)

    @cached_property
    def lengths(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @cached_property
    def row_indices(self) -> Array:
        """The row of each cell."""
        return _spread(namespace(self.data).arange(len(self)), self.indptr)

    def blocks(self, size: int) -> Iterator[slice]:
        """Ranges of rows with at most ``size`` cells and ``size`` rows, or else with one row."""
        start, starts = 0, self._starts
        while start < len(self):
            fitting = int(starts.searchsorted(starts[start] + size, "right")) - 1
            stop = max(min(fitting, start + size), start + 1)
            yield slice(start, stop)
            start = stop

    def to_dense(self) -> Array:
        dense = namespace(self.data).zeros((len(self), self.n_columns), self.data.dtype)
        dense[self.row_indices, self.indices] = self.data
        return dense

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        # SciPy would widen the indices to match a wider indptr.
        indptr = self.indptr.astype(self.indices.dtype if len(self.data) < 1 << 31 else np.int64)
        return csr_array((self.data, self.indices, indptr), (len(self), self.n_columns))

    def totals(self, terms: Array) -> Array:
        """Each row's total of its cells' ``terms``, in no fixed order."""
        xp = namespace(terms)
        totals = xp.zeros((len(self), *terms.shape[1:]), terms.dtype)
        xp.add.at(totals, self.row_indices, terms)
        return totals

    def pairwise_totals(self, terms: Array) -> Array:
        """Like ``totals``, in the order of ``pairwise_row_sums``. It overwrites ``terms``."""
        xp, widths = namespace(terms), self.lengths
        places = xp.arange(len(terms)) - self.indptr[self.row_indices]
        for _ in range(max(self.longest - 1, 0).bit_length()):
            halves = (widths + 1) // 2
            cells = xp.flatnonzero(places < (widths - halves)[self.row_indices])
            terms[cells] += terms[cells + halves[self.row_indices[cells]]]
            widths = halves
        totals, filled = xp.zeros((len(self), *terms.shape[1:])), xp.flatnonzero(widths)
        totals[filled] = terms[self.indptr[filled]]
        return totals

    @cached_property
    def _starts(self) -> np.ndarray:
        return to_host(self.indptr)


def _spread(values: Array, indptr: Array) -> Array:
    """Each row's value, once for each of its cells."""
    if (xp := namespace(values)) is np:
        return values.repeat(np.diff(indptr))
    # CuPy cannot repeat by counts that lie on the device.
    return values[xp.searchsorted(indptr[1:], xp.arange(int(indptr[-1])), "right")]

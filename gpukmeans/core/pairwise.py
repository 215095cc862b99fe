"""Distances between two sets of rows, from matrix products wherever those are accurate."""

from dataclasses import dataclass

import numpy as np

from gpukmeans.core.arrays import Array, slices
from gpukmeans.core.batches import (
    EXACT_BYTE_TERMS,
    are_wide_host_bytes,
    centred_bytes,
    dense,
    is_csr,
    row_squares,
)
from gpukmeans.core.metric import Conversion
from gpukmeans.core.points import Points

_TOO_CLOSE = 2.0**-24
"""A squared distance below this share of a row's squared length has lost too many digits."""

_RECHECK_CELLS = 1 << 19


@dataclass(frozen=True)
class InFloat32:
    """For ``Points.map_distances``, which may find these bits without the reference's others."""

    conversion: Conversion

    def __call__(self, reference: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.conversion(reference).astype(np.float32)


class Anchors:
    """Some rows, made ready to be measured against others by the points' metric or by cosine."""

    def __init__(self, points: Points, indices: np.ndarray, cosine: bool) -> None:
        self._points, self._indices, self._cosine = points, indices, cosine
        if not points.metric.is_l2:
            return
        self._rows = rows = self._fetch(indices)
        if is_csr(rows):
            self._left, self._squares = -2 * rows, row_squares(rows)
        elif not are_wide_host_bytes(rows):
            self._origin = rows.mean(axis=0, dtype=np.float64)
            self._left, self._squares = self._extend(rows, squares_at=0)
            self._left[:, 2:] *= -2

    def distances(self, indices: np.ndarray) -> Array:
        """A line for each anchor. ``indices`` are the anchors' own, or include none of them."""
        xp, own = self._points.xp, indices[0] == self._indices[0]
        if not self._points.metric.is_l2:
            return self._by_reference(indices)
        others = self._rows if own else self._fetch(indices)
        if are_wide_host_bytes(others):
            table = _between_bytes(self._rows, others)
        else:
            table = self._recheck(self._by_products(others), others, indices)
        if not self._cosine:
            return xp.sqrt(table, out=table)
        table /= 2
        # A row of zeros is at a right angle to every row but itself.
        table[row_squares(self._rows) == 0] = 1
        table[:, row_squares(others) == 0] = 1
        if own:
            xp.fill_diagonal(table, 0)
        return table

    def _fetch(self, indices: np.ndarray) -> Array:
        rows = self._points.stored_rows(indices)
        if not self._cosine:
            return rows.astype(np.float64) if is_csr(rows) else rows
        xp, rows = self._points.xp, rows.astype(np.float64)
        squares = row_squares(rows)
        scaled = rows * (1 / xp.sqrt(xp.where(squares > 0, squares, np.inf)))[:, None]
        return scaled.tocsr() if is_csr(rows) else scaled

    def _extend(self, rows: Array, squares_at: int) -> tuple[Array, Array]:
        """Centred rows behind two columns that let a product add both squared lengths."""
        xp = self._points.xp
        extended = xp.empty((len(rows), rows.shape[1] + 2))
        squares = row_squares(xp.subtract(rows, self._origin, out=extended[:, 2:]))
        extended[:, squares_at], extended[:, 1 - squares_at] = squares, 1
        return extended, squares

    def _by_reference(self, indices: np.ndarray) -> Array:
        points, xp = self._points, self._points.xp
        anchors = points.subset(xp.asarray(self._indices))
        return anchors.map_distances(points.take(xp.asarray(indices)), lambda table: table)

    def _by_products(self, others: Array) -> Array:
        if is_csr(others):
            table, squares = dense(self._left @ others.T), row_squares(others)
        elif others is self._rows:  # A symmetric product takes half the time.
            table, squares = -0.5 * (self._left[:, 2:] @ self._left[:, 2:].T), self._squares
        else:
            return self._left @ self._extend(others, squares_at=1)[0].T
        table += self._squares[:, None]
        table += squares
        return table

    def _recheck(self, table: Array, others: Array, indices: np.ndarray) -> Array:
        """Measure again, by their differences, the pairs that are too close for the products."""
        xp, rows = self._points.xp, self._rows
        # Rows that are close have nearly the same length, so the anchor's speaks for both.
        limits = _TOO_CLOSE * self._squares
        lines = xp.flatnonzero(table.min(axis=1) < limits)
        too_close = table[lines] < limits[lines][:, None]
        if int(too_close.sum()) > len(table) + table.size // 16 and not (
            self._cosine or is_csr(rows)
        ):
            return self._by_reference(indices)
        line, column = xp.nonzero(too_close)
        for part in slices(len(line), _RECHECK_CELLS * len(table) // max(rows.size, 1)):
            ours, theirs = lines[line[part]], column[part]
            table[ours, theirs] = row_squares(rows[ours].astype(np.float64) - others[theirs])
        return table


def _between_bytes(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Exact squared distances, at float32's speed."""
    table = np.zeros((len(rows), len(others)))
    for columns in slices(rows.shape[1], EXACT_BYTE_TERMS):
        left, right = centred_bytes(rows[:, columns]), centred_bytes(others[:, columns])
        table += (-2 * left) @ right.T
        table += row_squares(left).astype(np.float64)[:, None]
        table += row_squares(right).astype(np.float64)
    return table

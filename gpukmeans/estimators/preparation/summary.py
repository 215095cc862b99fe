"""Each column's range, mean and spread, with the same bits for any chunking of the rows."""

import operator
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.files.blocks import fold_beside


class Summary(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    """The standard deviation, once each gap has taken the mean."""
    has_two_values: np.ndarray


def summarise(rows: Array, weights: np.ndarray | None) -> Summary:
    """The rows may have NaN. A weight counts as that many copies of its row."""

    # NumPy reduces a contiguous axis many times faster, so each block is transposed.
    def by_column(block: np.ndarray, own: Any) -> tuple[np.ndarray, np.ndarray]:
        own = np.ones(len(block)) if own is None else own
        counted = block if own.all() else np.where(own[:, None] > 0, block, np.nan)
        return np.ascontiguousarray(counted.T, float), own

    def extent(block: np.ndarray, own: Any) -> np.ndarray:
        columns, own = by_column(block, own)
        sums = np.nansum(columns * own, axis=1), np.where(np.isnan(columns), 0, own).sum(axis=1)
        return np.stack([np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1), *sums])

    def merge(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.stack([np.fmin(one[0], other[0]), np.fmax(one[1], other[1]), *(one + other)[2:]])

    low, high, total, count = fold_beside(extent, merge, rows, weights)
    # The mean of equal values can be off by a rounding, which scaling would blow up.
    mean = np.divide(total, count, out=np.nan_to_num(low), where=low < high)
    span = np.where(low < high, high - low, 1.0)  # Keeps the squares within float64's range.

    def deviations(block: np.ndarray, own: Any) -> np.ndarray:
        columns, own = by_column(block, own)
        between = np.count_nonzero((low[:, None] < columns) & (columns < high[:, None]), axis=1)
        squares = ((columns - mean[:, None]) / span[:, None]) ** 2 * own
        return np.stack([np.fmax(squares, 0).sum(axis=1), between])

    squares, between = fold_beside(deviations, operator.add, rows, weights)
    spread = span * np.sqrt(squares / (len(rows) if weights is None else weights.sum()))
    return Summary(low, high, mean, spread, (low < high) & (between == 0))

"""The variance in one pass, with limits on its error."""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.storage import KernelData, cell, factor
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each

_EPSILON = 2.0**-53
_UNDERFLOW = 1e-290
_LONGEST_CHAIN = 1 << 16


def variance_limits(data: KernelData, origin: np.ndarray) -> tuple[float, float]:
    """Limits on what the exact passes would give. They are close if ``origin`` is amid the rows."""
    n_rows, n_columns = data[0].shape
    parts = list(row_ranges(n_rows, 3 * n_columns + 8, longest=_LONGEST_CHAIN))
    totals = np.zeros((len(parts), n_columns + 2))
    for_each(
        lambda i: _add_up(*data, parts[i].start, parts[i].stop, origin, totals[i]),
        range(len(parts)),
    )
    total = totals.sum(axis=0)
    weight = total[-1]
    offset, square = total[:-2] / weight, total[-2] / weight
    chain = parts[0].stop + len(parts) + 2 * n_columns + 16
    # The exact passes measure from a mean that is itself rounded.
    mean = origin + offset
    error = 4 * chain * _EPSILON * square + (64 * _EPSILON) ** 2 * (mean @ mean + square)
    error += _UNDERFLOW * (1 + n_rows / weight)
    variance = square - offset @ offset
    return (variance - error) / n_columns, (variance + error) / n_columns


@kernel
def _add_up(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    origin: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Weighted totals about the origin: one for each column, then of squares, then of weights."""
    square = weight = 0.0
    for row in range(start, stop):
        row_weight = factor(weights, row)
        square += row_weight * _add_row(rows, row, factor(scales, row), row_weight, origin, totals)
        weight += row_weight
    totals[-2], totals[-1] = square, weight


@unordered
def _add_row(
    rows: np.ndarray, row: int, scale: float, weight: float, origin: np.ndarray, totals: np.ndarray
) -> float:
    square = 0.0
    for j in range(rows.shape[1]):
        moved = _moved(cell(rows, row, j), scale, origin[j])
        totals[j] += weight * moved
        square += moved * moved
    return square


@inline
def _moved(x: float, scale: float, origin: float) -> float:
    return np.float64(x) * scale - origin

"""The variance in one pass, with a bound on its error.

It is the mean square about the first row, less the square of the mean's distance from that row.
Each comes from a chain of additions, so its error is at most a few times the chain's length, times
epsilon, times that mean square.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.simd.cells import cell, factor, row_cells
from gpukmeans.backends.cpu.simd.prefetching import prefetch, prefetch_block
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, add_product, load, splat, store
from gpukmeans.backends.cpu.storage import KernelData, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import add_up

_EPSILON = 2.0**-53
_UNDERFLOW = 1e-290
_LONGEST_CHAIN = 1 << 16
_BLOCK = 8
_WIDE_BYTES = range(64, 1 << 15)
_SUMS, _SQUARES, _WEIGHT = range(3)


def variance_limits(data: KernelData) -> tuple[float, float]:
    """Bounds on what the exact passes would give, close if the first row is amid the others."""
    (rows, scales, weights), (n_rows, n_columns) = data, data[0].shape
    wide_bytes = rows.dtype == np.uint8 and rows.flags.c_contiguous and n_columns in _WIDE_BYTES
    wide_bytes &= not (scales.size or weights.size)
    parts = list(row_ranges(n_rows, 3 * n_columns + 20, longest=_LONGEST_CHAIN))

    def task(part: slice) -> np.ndarray:
        totals = np.zeros((3, round_up(n_columns, DOUBLES)))
        if wide_bytes:
            _add_bytes(rows, part.start, part.stop, np.zeros(n_columns, np.int32), totals)
        else:
            _add_about_first_row(*data, part.start, part.stop, totals)
        return totals

    weight, square, offset, mean = _moments(rows, scales, add_up(task, parts))
    chain = parts[0].stop + len(parts) + 2 * n_columns + 16
    # The exact passes measure from a mean that is itself rounded.
    error = 4 * chain * _EPSILON * square + (64 * _EPSILON) ** 2 * (mean + square)
    error += _UNDERFLOW * (1 + n_rows / weight)
    return (square - offset - error) / n_columns, (square - offset + error) / n_columns


@kernel
def _add_about_first_row(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    totals: np.ndarray,
) -> None:
    """Total the weighted differences of ``rows[start:stop]`` from the first row, to rounding.

    The zeros ``totals`` (3, padded d) get the sums, the sums of squares, and the weight in column
    0.
    """
    width = totals.shape[1]
    for first in range(start, stop, _BLOCK):
        block = range(first, min(first + _BLOCK, stop))
        for j in range(0, width, DOUBLES):
            prefetch_block(rows, first + 2 * _BLOCK, _BLOCK, j, DOUBLES)
            origin = row_cells(rows, 0, j) * factor(scales, 0)
            sums = squares = splat(0.0)
            for row in block:
                difference = row_cells(rows, row, j) * factor(scales, row) - origin
                weighted = difference * factor(weights, row)
                sums, squares = sums + weighted, add_product(squares, weighted, difference)
            store(totals, _SUMS * width + j, load(totals, _SUMS * width + j) + sums)
            store(totals, _SQUARES * width + j, load(totals, _SQUARES * width + j) + squares)
    weight = 0.0 if weights.size else stop - start
    for row in range(start, stop if weights.size else start):
        weight += factor(weights, row)
    totals[_WEIGHT, 0] = weight


@kernel
def _add_bytes(
    rows: np.ndarray, start: int, stop: int, sums: np.ndarray, totals: np.ndarray
) -> None:
    """As ``_add_about_first_row`` for unweighted bytes, in int32, which is several times as fast.

    ``sums`` (d,) is zeroed scratch space. The squares of all the columns are totalled in column 0.
    """
    for row in range(start, stop):
        prefetch(rows, row + 4)
        square = np.int32(0)
        for j in range(rows.shape[1]):
            difference = np.int16(np.int16(cell(rows, row, j)) - np.int16(cell(rows, 0, j)))
            sums[j] += difference
            square = np.int32(square + difference * difference)
        totals[_SQUARES, 0] += square
    for j in range(rows.shape[1]):
        totals[_SUMS, j] = sums[j]
    totals[_WEIGHT, 0] = stop - start


@kernel
def _moments(rows: np.ndarray, scales: np.ndarray, totals: np.ndarray) -> tuple[float, ...]:
    """From ``totals`` (3, padded d): the weight, and three squared distances.

    They are the rows' mean squared distance from the first row, the mean's from the first row, and
    the mean's from zero.
    """
    weight, square, offset, mean = totals[_WEIGHT, 0], 0.0, 0.0, 0.0
    for j in range(rows.shape[1]):
        shift = totals[_SUMS, j] / weight
        square += totals[_SQUARES, j] / weight
        offset += shift * shift
        middle = cell(rows, 0, j) * factor(scales, 0) + shift
        mean += middle * middle
    return weight, square, offset, mean

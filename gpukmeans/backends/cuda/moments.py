"""The extent and the variance of the cells, found by integers and by pairs of float32."""

import numpy as np

from gpukmeans.backends.cuda.launch import ceil_div
from gpukmeans.backends.cuda.normalization import Normalization
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import namespace, to_host
from gpukmeans.core.sums import Extent

_RUN = 256
_FLUSHED = 2.0**-126


def extents(rows: KernelRows) -> list[Extent]:
    """One for each problem."""
    cells, n_problems = rows.cells, rows.n_problems or 1
    found = namespace(cells).zeros((n_problems, 2), np.uint64)
    threads = ceil_div(min(ceil_div(cells.size, 8), 2048 * rows.multiprocessors), n_problems)
    rows.kernel("setup.cu", "measure").over(rows.each(threads), 256, *rows.arguments(), found)
    bits = to_host(found)
    bits[:, 1] = np.where(bits[:, 1], ~bits[:, 1], np.float64(np.inf).view(np.uint64))
    return [Extent.of_dtype(cells.dtype, *each) for each in bits.view(np.float64).tolist()]


def variance_limits(rows: KernelRows, normalization: Normalization) -> tuple[float, float] | None:
    """Bounds on what the exact passes would give for unweighted rows, unless float32 overflows.

    The variance is the mean square about the origin, less the square of the mean.
    """
    (n_rows, n_columns), factor = rows.cells.shape, normalization.factor
    totals, n_runs = namespace(rows.cells).zeros((2, n_columns)), ceil_div(n_rows, _RUN)
    rows.kernel("setup.cu", "measure_moments").over(
        n_runs * n_columns, 128, *rows.arguments(), *normalization, _RUN, totals
    )
    means, squares = to_host(totals) / n_rows
    if not np.isfinite(squares).all():
        return None
    square, offset = float(squares.sum()), float(means @ means)
    # The pairs err by 3 (run 2^-24)^2 in the squares, and by twice that in the mean's square.
    error = (10 * (_RUN * 2.0**-24) ** 2 + (n_runs + 2 * n_columns + 16) * 2.0**-50) * square
    flushed = n_columns**0.5 * _FLUSHED * factor
    error += flushed * (4 * square**0.5 + 2 * flushed) + 64 * n_columns * _FLUSHED
    # The exact passes measure from a mean that is itself rounded.
    error += 2.0**-94 * float(((means - to_host(normalization.shifts)[:n_columns]) ** 2).sum())
    low, high = ((square - offset + each) / n_columns / factor**2 for each in (-error, error))
    return low, high

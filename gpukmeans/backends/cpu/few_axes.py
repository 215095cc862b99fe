"""Wide rows along a few axes, by dot products that read the rows where they lie.

With few axes, a panel would be mostly padding, and centring a copy would take most of the time.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import row_cells
from gpukmeans.backends.cpu.simd.lowering import REGISTER_BYTES
from gpukmeans.backends.cpu.simd.prefetching import prefetch_cell
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    VECTOR_BYTES,
    add_product,
    keep_rolled,
    load,
    splat,
    total,
)
from gpukmeans.backends.cpu.storage import for_kernels, round_up

_AXES_AT_ONCE, _MOST_AXES, _FEWEST_COLUMNS = 5, 15, 64


def suits(rows: np.ndarray, n_axes: int) -> bool:
    """Only AVX-512 has the registers for three rows' sums."""
    is_wide = rows.shape[1] >= _FEWEST_COLUMNS and rows.flags.c_contiguous
    return REGISTER_BYTES == VECTOR_BYTES and is_wide and n_axes <= _MOST_AXES


def project(rows: np.ndarray, origin: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """``(rows - origin) @ axes``, for finite rows. ``origin`` is padded to whole vectors."""
    n_columns, n_axes = axes.shape
    padded = aligned((round_up(n_axes, _AXES_AT_ONCE), len(origin)), np.float64)
    padded[:n_axes, :n_columns] = axes.T
    out = np.empty((len(rows), n_axes))
    _project(for_kernels(rows), origin, padded, out)
    return out


@kernel
def _project(rows: np.ndarray, origin: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out`` (n, m). ``axes`` holds them as rows, with zeros to fill whole tiles."""
    width, last, zero = len(origin), len(rows) - 1, splat(0.0)
    for i in range(0, len(rows), 3):
        three = i, min(i + 1, last), min(i + 2, last)
        for first in range(0, out.shape[1], _AXES_AT_ONCE):
            a = b = c = zero, zero, zero, zero, zero
            for j in range(0, width, DOUBLES):
                keep_rolled()
                for ahead in range(3, 6):
                    prefetch_cell(rows, i + ahead, j)
                at, middle = first * width + j, load(origin, j)
                a = _add_products(a, row_cells(rows, three[0], j) - middle, axes, at)
                b = _add_products(b, row_cells(rows, three[1], j) - middle, axes, at)
                c = _add_products(c, row_cells(rows, three[2], j) - middle, axes, at)
            for r, sums in enumerate((a, b, c)):
                for axis in range(first, min(first + _AXES_AT_ONCE, out.shape[1])):
                    out[three[r], axis] = total(sums[axis - first])


@inline
def _add_products(sums: Any, cells: Any, axes: np.ndarray, at: int) -> Any:
    step = axes.shape[1]
    return (
        add_product(sums[0], cells, load(axes, at)),
        add_product(sums[1], cells, load(axes, at + step)),
        add_product(sums[2], cells, load(axes, at + 2 * step)),
        add_product(sums[3], cells, load(axes, at + 3 * step)),
        add_product(sums[4], cells, load(axes, at + 4 * step)),
    )

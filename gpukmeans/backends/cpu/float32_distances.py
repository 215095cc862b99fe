"""Euclidean and cosine distances in float32, from float64 products.

A product takes a third of the reference's arithmetic. Where all values within its error bound round
to one float32, that is what the reference rounds to. The few other rows need an exact recheck.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import factor, row_cells
from gpukmeans.backends.cpu.simd.indices import low_bits
from gpukmeans.backends.cpu.simd.lowering import REGISTER_BYTES
from gpukmeans.backends.cpu.simd.panel_tiles import PANEL_ROWS, panel_products, panels_of
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    VECTOR_BYTES,
    add_product,
    keep_rolled,
    lanes_less,
    load,
    magnitude,
    root,
    splat,
    store,
    total,
)
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.metric import Conversion

# A tile's sums must fit in the registers.
_TILE_ROWS, _TILE_PANELS = (8, 2) if REGISTER_BYTES == VECTOR_BYTES else (PANEL_ROWS, 1)
_TILE, _BLOCK_ROWS = tuple(range(_TILE_ROWS)), 48
_UNDERFLOW = 1e-280


def float32_distances(
    rows: np.ndarray, scales: np.ndarray, centers: np.ndarray, conversion: Conversion
) -> tuple[np.ndarray, np.ndarray]:
    """The table (n, k), and the indices of the rows whose lines in it cannot be relied on."""
    (n_rows, n_columns), k = rows.shape, len(centers)
    width = round_up(n_columns, DOUBLES)
    origin, in_row = aligned((2, width), np.float64)
    # Products about a point amid the centres cancel less than products about zero.
    origin[:n_columns], in_row[:n_columns] = np.median(centers[:: -(-k // 32)], axis=0), 1
    panels = panels_of(-2 * (centers - origin[:n_columns]))
    norms = np.einsum("pjl,pjl->pl", panels, panels) / 4 + _UNDERFLOW
    prepared = origin, in_row, panels, norms, conversion is Conversion.ROOT
    out, ambiguous = np.empty((n_rows, k), np.float32), np.zeros(n_rows, bool)

    def task(part: slice) -> None:
        centred = aligned((_BLOCK_ROWS, width + DOUBLES), np.float64)
        scratch = centred, aligned((_BLOCK_ROWS * _TILE_PANELS, DOUBLES), np.float64)
        _fill_table(rows, scales, part.start, *prepared, *scratch, out[part], ambiguous[part])

    for_each(task, row_ranges(n_rows, 2 * norms.size * (n_columns + 8)))
    return out, np.flatnonzero(ambiguous)


@kernel
def _fill_table(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    origin: np.ndarray,
    in_row: np.ndarray,
    panels: np.ndarray,
    norms: np.ndarray,
    takes_root: bool,
    centred: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
    ambiguous: np.ndarray,
) -> None:
    """Fill ``out`` (m, k) for the rows from ``start`` on, or else mark them in ``ambiguous`` (m,).

    ``panels`` holds -2 times the centres less ``origin`` (padded d,), and ``norms`` (panels, lanes)
    their squared distances from it. ``in_row`` (padded d,) is 1 for a column and 0 for padding.
    ``centred`` (block, more than padded d) is scratch space for rows and their norms, and
    ``products`` (block x a tile's panels, lanes) for their products.
    """
    n_columns, width, size = rows.shape[1], len(origin), rows.shape[1] * DOUBLES
    # Twice the most that this sum and the reference can differ by, as a share of the two norms.
    error = (n_columns + 8) * 2.0**-50
    for first in range(0, len(out), len(centred)):
        count, next_row = min(len(centred), len(out) - first), start + first + len(centred)
        _centre(rows, scales, start + first, count, origin, in_row, centred)
        # The last panel may spill into the next line of ``out``, so it goes first.
        for last in range(len(panels) - 1, -1, -_TILE_PANELS):
            offsets = (last * size, max(last - 1, 0) * size)[:_TILE_PANELS]
            for i in range(0, count, _TILE_ROWS):
                if next_row < start + first + 2 * len(centred):  # A row of the next block.
                    prefetch(rows, next_row)
                    next_row += 1
                sums = panel_products(centred[i:], _TILE, panels, offsets, DOUBLES, n_columns)
                for at, vector in enumerate(sums):
                    store(products, (i * _TILE_PANELS + at) * DOUBLES, vector)
            for p in range(min(_TILE_PANELS, last + 1)):
                column = (last - p) * DOUBLES
                for r in range(count):
                    both_norms = load(norms, column) + centred[r, width]
                    squares = both_norms + load(products, (r * _TILE_PANELS + p) * DOUBLES)
                    distances, margins = _converted(squares, takes_root)
                    place = (first + r) * out.shape[1] + column
                    fits = place + DOUBLES <= out.size
                    if fits:
                        store(out, place, distances)
                    if not fits or lanes_less(both_norms * error, margins) != low_bits(DOUBLES):
                        ambiguous[first + r] = True


@inline
def _centre(
    rows: np.ndarray,
    scales: np.ndarray,
    first: int,
    count: int,
    origin: np.ndarray,
    in_row: np.ndarray,
    centred: np.ndarray,
) -> None:
    """Each row is followed by its squared norm, or by NaN if it has no direction."""
    for r in range(count):
        scale, squares = factor(scales, first + r), splat(0.0)
        for j in range(0, len(origin), DOUBLES):
            keep_rolled()
            cells = (row_cells(rows, first + r, j) * scale - load(origin, j)) * load(in_row, j)
            squares = add_product(squares, cells, cells)
            store(centred, r * centred.shape[1] + j, cells)
        centred[r, len(origin)] = total(squares) if scale else np.nan


@inline
def _converted(squares: Any, takes_root: bool) -> Any:
    """The distances, and how far the squares may be off before a distance rounds another way."""
    if takes_root:
        distances = root(squares)
        boundaries = _to_25_digits(distances)
        return distances, magnitude(boundaries * boundaries - squares)
    return squares * 0.5, magnitude(_to_25_digits(squares) - squares)


@inline
def _to_25_digits(values: Any) -> Any:
    """Veltkamp's rounding. Whatever lies halfway between two float32 has 25 binary digits."""
    scaled = values * (2.0**28 + 1)
    return scaled - (scaled - values)

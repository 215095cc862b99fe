"""Medians of rows that have no weights. Hoare, "Algorithm 65: Find" (1961), with no branches."""

import numpy as np

from gpukmeans.backends.array.medians import by_slabs
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import keep_rolled
from gpukmeans.backends.cpu.storage import fits_float32

_SLAB_CELLS = 1 << 22
_COLUMNS_AT_ONCE = 16
_ROWS_AHEAD = 16


def medians_by_selection(
    points: ArrayPasses, rows: np.ndarray, labels: np.ndarray, k: int, wanted: np.ndarray
) -> np.ndarray:
    """As ``medians_by_sorting``, with the ``rows`` of the points as kernels take them."""
    kind = np.float32 if fits_float32(rows) else np.float64

    def find(members: np.ndarray, slab: slice) -> np.ndarray:
        out = np.empty(slab.stop - slab.start)
        columns = np.empty((min(_COLUMNS_AT_ONCE, len(out)), len(members)), kind)
        _select(rows, members, slab.start, columns, out)
        return out

    return by_slabs(find, _SLAB_CELLS, points, labels, k, wanted)


@kernel
def _select(
    rows: np.ndarray, members: np.ndarray, start: int, columns: np.ndarray, out: np.ndarray
) -> None:
    """Fill ``out`` (m,) with the exact medians of ``rows[members, start : start + m]``.

    ``columns`` (a few, members) is scratch space, in a type that holds each cell exactly.
    """
    for done in range(0, len(out), len(columns)):
        first, width = start + done, min(len(columns), len(out) - done)
        slab = rows[:, first : first + width]
        for i in range(len(members)):
            prefetch(slab, members[np.uintp(min(i + _ROWS_AHEAD, len(members) - 1))])
            row = members[i]
            for j in range(width):
                keep_rolled()
                columns[j, i] = cell(rows, row, first + j)
        for j in range(width):
            out[done + j] = _median(columns[j])


@inline
def _median(values: np.ndarray) -> float:
    """It overwrites the values. Each round keeps those on the middle's side of a pivot."""
    count, rank, is_even = len(values), (len(values) - 1) // 2, len(values) % 2 == 0
    above, seed = np.inf, np.uint32(0)
    while True:
        seed, a = _draw(values, count, seed)
        seed, b = _draw(values, count, seed)
        seed, c = _draw(values, count, seed)
        pivot, less, no_more, kept = max(min(a, b), min(max(a, b), c)), 0, 0, 0
        for i in range(count):
            less, no_more = less + (values[i] < pivot), no_more + (values[i] <= pivot)
        if rank < less:
            for i in range(count):
                values[np.uintp(kept)] = value = values[i]
                kept += value < pivot
            above = np.float64(pivot)
        elif rank >= no_more:
            for i in range(count):
                values[np.uintp(kept)] = value = values[i]
                kept += value > pivot
            rank -= no_more
        elif is_even and rank + 1 == no_more:
            for i in range(count):
                above = min(above, np.float64(values[i]) if values[i] > pivot else np.inf)
            return (np.float64(pivot) + above) / 2
        else:
            return np.float64(pivot)
        count = kept


@inline
def _draw(values: np.ndarray, count: int, seed: np.uint32) -> tuple[np.uint32, float]:
    """The next seed, and a random value. Fixed pivots would take quadratic time on some orders."""
    seed = np.uint32(seed * np.uint32(1664525) + np.uint32(1013904223))
    return seed, values[np.uint64(seed) * np.uint64(count) >> np.uint64(32)]

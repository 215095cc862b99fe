"""Medians of rows that have no weights. Hoare, "Algorithm 65: Find" (1961), with no branches."""

from collections.abc import Iterator

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.cells import cell
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import keep_rolled
from gpukmeans.backends.cpu.storage import fits_float32
from gpukmeans.backends.threads import for_each, gather, thread_count
from gpukmeans.core.arrays import slices

_SLAB_CELLS, _LEAST_TASK_CELLS = 1 << 22, 1 << 17
_RUN_ROWS = 1 << 16
_COLUMNS_AT_ONCE = 16
_ROWS_AHEAD = 16


def select_medians(
    rows: np.ndarray, labels: np.ndarray, wanted: np.ndarray, medians: np.ndarray
) -> None:
    """Fill in ``medians`` (k, d) for the ``wanted`` clusters, unless they are empty."""
    order, runs = _runs_by_label(labels, len(medians))
    sizes = np.diff(runs, axis=0).sum(axis=1) * wanted
    kind = np.float32 if fits_float32(rows) else np.float64

    def find(task: tuple[np.ndarray, slice]) -> None:
        clusters, slab = task
        columns = np.empty(
            (min(_COLUMNS_AT_ONCE, slab.stop - slab.start), sizes[clusters[0]]), kind
        )
        _select(rows, order, runs, clusters, slab.start, slab.stop, columns, medians)

    for_each(find, _tasks(sizes, rows.shape[1]))


def _runs_by_label(labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort ranges of rows by label. In range r, c has ``order[runs[c, r]:runs[c + 1, r]]``."""
    order = np.empty(len(labels), np.intp)

    def sort(part: slice) -> np.ndarray:
        own = labels[part].astype(np.min_scalar_type(k))  # NumPy sorts short keys in linear time.
        places = own.argsort(kind="stable")
        np.add(places, part.start, out=order[part])
        return part.start + own.searchsorted(np.arange(k + 1, dtype=own.dtype), sorter=places)

    return order, np.stack(gather(sort, slices(len(labels), max(_RUN_ROWS, 16 * k))), axis=1)


def _tasks(sizes: np.ndarray, n_columns: int) -> Iterator[tuple[np.ndarray, slice]]:
    """Large clusters are cut into slabs of columns, and small ones are joined. The largest lead."""
    clusters, cells = np.argsort(-sizes)[: np.count_nonzero(sizes)], int(sizes.sum()) * n_columns
    # Each slab fetches the rows again, so there are only enough to keep the threads busy.
    share = cells // (2 * thread_count()) if cells > _LEAST_TASK_CELLS else cells
    most = min(max(share, _LEAST_TASK_CELLS), _SLAB_CELLS)
    while len(clusters):
        cells = int(sizes[clusters[0]]) * n_columns
        some, clusters = np.split(clusters, [max(_LEAST_TASK_CELLS // cells, 1)])
        n_slabs = -(-cells // most)
        yield from ((some, slab) for slab in slices(n_columns, -(-n_columns // n_slabs)))


@kernel
def _select(
    rows: np.ndarray,
    order: np.ndarray,
    runs: np.ndarray,
    clusters: np.ndarray,
    start: int,
    stop: int,
    columns: np.ndarray,
    medians: np.ndarray,
) -> None:
    """Fill ``medians[clusters, start:stop]`` exactly. ``_runs_by_label`` gives the clusters' rows.

    ``columns`` (a few, the most members) is scratch space, in a type that holds each cell exactly.
    """
    for cluster in clusters:
        for first in range(start, stop, len(columns)):
            width, count = min(len(columns), stop - first), 0
            slab = rows[:, first : first + width]
            for run in range(runs.shape[1]):
                members = order[runs[cluster, run] : runs[cluster + 1, run]]
                for i in range(len(members)):
                    prefetch(slab, members[np.uintp(min(i + _ROWS_AHEAD, len(members) - 1))])
                    row = members[i]
                    for j in range(width):
                        keep_rolled()
                        columns[j, np.uintp(count + i)] = cell(rows, row, first + j)
                count += len(members)
            for j in range(width):
                medians[cluster, first + j] = _median(columns[j][:count])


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

"""Running sums, touched only for the rows that change cluster."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine
from gpukmeans.backends.cpu.limbs import split_off
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import factor, row_cells
from gpukmeans.backends.cpu.simd.indices import append_set_bits
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    keep_rolled,
    lanes_differ,
    load,
    splat,
    store,
)
from gpukmeans.backends.cpu.storage import KernelData, round_up
from gpukmeans.backends.cpu.tasks import MOST_WORK, row_ranges, threads_for
from gpukmeans.backends.cpu.work_queue import lock, unlock
from gpukmeans.backends.threads import add_up, for_each
from gpukmeans.core.arrays import slices
from gpukmeans.core.sums import Grids, Tally

NOWHERE = -1
"""The cluster of a row that has not been added to any yet."""

_BLOCK = 256
_AHEAD = 3
_ROWS_FOR_A_COPY = 32


class Accumulators(NamedTuple):
    """Copies of each cluster's exact sums, which are merged into the first after a pass.

    Each thread adds to a copy of its own, or to one that it shares if there are fewer copies.
    """

    grid: np.ndarray
    """Shape (limbs,), for the sums, as ``weight_grid`` is for the weights. See ``core.sums``."""
    weight_grid: np.ndarray
    counted: np.ndarray
    """Shape (n,): the cluster whose sums hold each row."""
    sums: np.ndarray
    """Shape (copies, limbs, k, d), with d padded to whole vectors by cells that mean nothing."""
    weights: np.ndarray
    """Shape (copies, limbs, k), with k padded to keep the threads apart."""
    locks: np.ndarray
    """Shape (copies, k), or empty if no copy is shared."""
    moved: np.ndarray
    """Shape (threads, 2 * _BLOCK): scratch space for the indices of rows that change cluster."""
    means: np.ndarray
    """Shape (threads, 2, padded d): scratch space for one new centre."""
    shifts: np.ndarray
    """Shape (k,): how far each centre last moved, squared. Lloyd steps count it in quanta."""


def new_accumulators(
    grids: Grids, counted: np.ndarray, n_threads: int, k: int, n_columns: int
) -> Accumulators:
    # A copy must be merged after each pass, which only many rows for each cluster can repay.
    n_copies = min(n_threads, max(len(counted) // (_ROWS_FOR_A_COPY * k), 1))
    width = round_up(n_columns, DOUBLES)
    return Accumulators(
        *grids,
        counted,
        sums=aligned((n_copies, len(grids.sums), k, width), np.float64),
        weights=np.zeros((n_copies, len(grids.weights), k + 2 * DOUBLES)),
        locks=np.zeros((n_copies if n_copies < n_threads else 0, k), np.int64),
        moved=np.empty((n_threads, 2 * _BLOCK), np.intp),
        means=np.empty((n_threads, 2, width + DOUBLES)),
        shifts=np.empty(k),
    )


NO_ACCUMULATORS = new_accumulators(Grids(np.zeros(1), np.zeros(1)), np.empty(0, np.int32), 0, 1, 0)


class RunningSums:
    """The sums are exact, so taking a row out leaves no trace of it."""

    def __init__(self, data: KernelData, grids: Grids, k: int) -> None:
        self.k, self._data, (n_rows, n_columns) = k, data, data[0].shape
        self._work = 8 * len(grids.sums) * (n_columns + 16)
        n_threads = threads_for(n_rows * (k + 16) * (n_columns + 16))
        self.accumulators = new_accumulators(
            grids, np.full(n_rows, NOWHERE, np.int32), n_threads, k, n_columns
        )
        self._n_moved = n_rows

    def update(self, labels: np.ndarray) -> Tally:
        (n_rows, n_columns), accumulators = self._data[0].shape, self.accumulators
        # About as many rows will move as did last time.
        n_threads = min(
            threads_for(2 * n_rows + self._work * self._n_moved), len(accumulators.moved)
        )

        def task(job: tuple[int, slice], first: int) -> int:
            thread, part = job
            span = first + part.start, first + part.stop
            return _move_rows_from_python(*self._data, *span, labels, accumulators, thread)

        self._n_moved = 0
        for batch in slices(n_rows, n_threads * MOST_WORK // self._work):
            length = batch.stop - batch.start
            jobs = enumerate(slices(length, -(-length // n_threads)))
            self._n_moved += add_up(partial(task, first=batch.start), jobs)
        if (n_copies := len(accumulators.sums)) > 1 and n_threads > 1:
            parts = row_ranges(self.k, n_copies * self._work)
            for_each(lambda part: _merge(accumulators, part.start, part.stop), parts)
        return Tally(accumulators.sums[0, :, :, :n_columns], accumulators.weights[0, :, : self.k])


@kernel
def _merge(accumulators: Accumulators, start: int, stop: int) -> None:
    merge_weights(accumulators, start, stop)
    for cluster in range(start, stop):
        merge_sums(accumulators, cluster)


@inline
def merge_weights(accumulators: Accumulators, start: int, stop: int) -> None:
    """Move the weights of clusters ``start:stop`` into the first copy, exactly."""
    weights = accumulators.weights
    for copy in range(1, len(weights)):
        for limb in range(weights.shape[1]):
            for cluster in range(start, stop):
                keep_rolled()
                weights[0, limb, np.uintp(cluster)] += weights[copy, limb, np.uintp(cluster)]
                weights[copy, limb, np.uintp(cluster)] = 0


@inline
def merge_sums(accumulators: Accumulators, cluster: int) -> None:
    """Move one cluster's sums into the first copy, exactly."""
    sums = accumulators.sums
    for copy in range(1, len(sums)):
        for limb in range(sums.shape[1]):
            source, target = sums[copy, limb, cluster], sums[0, limb, cluster]
            for j in range(0, len(source), DOUBLES):
                keep_rolled()
                store(target, j, load(target, j) + load(source, j))
                store(source, j, splat(0.0))


def _move_rows(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    labels: np.ndarray,
    accumulators: Accumulators,
    thread: int,
) -> int:
    """Bring one thread's copy of the sums up to date with ``labels`` (n,), for rows ``start:stop``.

    A row whose label has changed is taken from one cluster's sums and added to another's, exactly.
    Returns how many rows moved.
    """
    moved, n_moved, count = accumulators.moved[thread], 0, 0
    copy, locks = thread % len(accumulators.sums), accumulators.locks
    sums, totals = accumulators.sums[copy], accumulators.weights[copy]
    is_plain = rows.shape[1] <= DOUBLES and len(totals) == 1
    is_plain &= not (scales.size or weights.size or locks.size)
    for first in range(start, stop, _BLOCK):
        count = _list_moves(
            labels, accumulators.counted, first, min(first + _BLOCK, stop), moved, count
        )
        if count < _BLOCK and first + _BLOCK < stop:
            continue
        if is_plain:
            _move_plain_rows(rows, moved[:count], labels, accumulators, copy)
        for i in range(0 if is_plain else count):
            if rows.shape[1] > DOUBLES:
                prefetch(rows, moved[np.uintp(min(i + _AHEAD, count - 1))])
            row = np.uintp(moved[i])
            source, target, weight = accumulators.counted[row], labels[row], factor(weights, row)
            # Taking the lower lock first keeps two threads from waiting for each other.
            scale, low, high = factor(scales, row), min(source, target), max(source, target)
            if locks.size:
                if low != NOWHERE:
                    lock(locks[copy], low)
                lock(locks[copy], high)
            _move_cells(rows, moved[i], scale, weight, accumulators.grid, sums, source, target)
            _move_weight(weight, accumulators.weight_grid, totals, source, target)
            if locks.size:
                if low != NOWHERE:
                    unlock(locks[copy], low)
                unlock(locks[copy], high)
            accumulators.counted[row] = target
        n_moved, count = n_moved + count, 0
    return n_moved


move_rows, _move_rows_from_python = subroutine(_move_rows), kernel(_move_rows)


@inline
def _list_moves(
    labels: np.ndarray, counted: np.ndarray, start: int, stop: int, moved: np.ndarray, count: int
) -> int:
    """Append the rows that changed cluster to the ``count`` in ``moved``. Returns the new count."""
    while start + 64 <= stop:
        differing = 0
        for lane in range(0, 64, 16):
            now, before = load(labels, start + lane), load(counted, start + lane)
            differing |= lanes_differ(now, before) << lane
        count, start = append_set_bits(differing, start, stop, moved, count), start + 64
    for row in range(start, stop):
        keep_rolled()
        moved[np.uintp(count)] = row
        count += labels[np.uintp(row)] != counted[np.uintp(row)]
    return count


@inline
def _move_plain_rows(
    rows: np.ndarray, moved: np.ndarray, labels: np.ndarray, accumulators: Accumulators, copy: int
) -> None:
    """Move rows that fit one vector and have no weight or scale, in half the usual time."""
    sums, totals = accumulators.sums[copy], accumulators.weights[copy, 0]
    grid = accumulators.grid
    for row in moved:
        source, target = accumulators.counted[np.uintp(row)], labels[np.uintp(row)]
        rest = row_cells(rows, row, 0)
        for limb in range(len(grid)):
            keep_rolled()
            piece, rest = split_off(rest, grid[limb])
            _transfer(sums, limb * sums.shape[1] * DOUBLES, DOUBLES, piece, source, target)
        totals[np.uint32(target)] += 1
        if source != NOWHERE:
            totals[np.uint32(source)] -= 1
        accumulators.counted[np.uintp(row)] = target


@inline
def _move_cells(
    rows: np.ndarray,
    row: int,
    scale: float,
    weight: float,
    grid: np.ndarray,
    sums: np.ndarray,
    source: int,
    target: int,
) -> None:
    n_limbs, k, width = sums.shape
    for j in range(0, width, DOUBLES):
        rest = row_cells(rows, row, j) * scale * weight
        for limb in range(n_limbs - 1):
            keep_rolled()
            piece, rest = split_off(rest, grid[limb])
            _transfer(sums, limb * k * width + j, width, piece, source, target)
        _transfer(sums, (n_limbs - 1) * k * width + j, width, rest, source, target)


@inline
def _transfer(
    sums: np.ndarray, offset: int, width: int, piece: Any, source: int, target: int
) -> None:
    joined, left = offset + target * width, offset + source * width
    store(sums, joined, load(sums, joined) + piece)
    if source != NOWHERE:
        store(sums, left, load(sums, left) - piece)


@inline
def _move_weight(
    weight: float, grid: np.ndarray, totals: np.ndarray, source: int, target: int
) -> None:
    for limb in range(len(grid)):
        keep_rolled()
        piece, weight = split_off(weight, grid[limb])
        totals[limb, np.uint32(target)] += piece
        if source != NOWHERE:
            totals[limb, np.uint32(source)] -= piece

"""Medians that are found again only for the clusters whose rows have changed."""

import functools

import numpy as np

from gpukmeans.backends.array.medians import medians_by_sorting
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.jit import kernel, unordered
from gpukmeans.backends.cpu.limbs import split_off
from gpukmeans.backends.cpu.selection import select_medians
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.prefetching import prefetch
from gpukmeans.backends.cpu.simd.vectors import keep_rolled
from gpukmeans.backends.cpu.storage import KernelData
from gpukmeans.backends.cpu.sums import NOWHERE
from gpukmeans.backends.threads import for_each, gather, thread_count
from gpukmeans.core.arrays import slices
from gpukmeans.core.radix import Question, medians_by_radix

_SLAB = 32
_ROWS_AT_ONCE, _TASK_ROWS = 1 << 20, 1 << 16
_BINS = 256 + 8  # An odd number of cache lines, so that columns' counts do not evict each other.
_ROWS_AHEAD = 8
_CELLS_AT_ONCE, _COUNTS_AT_ONCE = 1 << 24, 1 << 21
_BEYOND_MEMORY = 1 << 30


class RunningMedians:
    def __init__(self, points: ArrayPasses, data: KernelData, k: int) -> None:
        self.k, self._data = k, data
        n_rows, n_columns = points.shape
        self._counted = np.full(n_rows, NOWHERE, np.min_scalar_type(-k))
        self._medians = np.zeros((k, n_columns))
        # Bytes keep running counts, where those take less room than the rows.
        shape = len(points.grids.weights), k, n_columns, _BINS
        counts_pay = data[0].dtype == np.uint8 and 8 * 256 * shape[0] * k <= n_rows
        self._counts = np.zeros(shape) if counts_pay else None

    def update(self, points: ArrayPasses, labels: np.ndarray) -> np.ndarray:
        """The medians (k, d) for these labels, in an array that the next call may overwrite."""
        if self._counts is None and points.rows.nbytes > _BEYOND_MEMORY and self.k <= 256:
            # Sorting gathers each cluster by itself, which would read a file k times or more.
            # In memory, slabs of columns cost less than more passes with narrower digits.
            count, shape = functools.partial(points.count_digits, labels), self._medians.shape
            return medians_by_radix(count, points.rows.dtype, shape, np, (8, 8), _COUNTS_AT_ONCE)[0]
        changed = np.zeros(self.k, bool)

        def note_moves(part: slice) -> tuple[np.ndarray, ...]:
            moved = part.start + np.flatnonzero(labels[part] != self._counted[part])
            sources, targets = self._counted[moved].astype(np.int32), labels[moved]
            self._counted[part] = labels[part]
            changed[sources[sources != NOWHERE]] = changed[targets] = True
            return moved, sources, targets

        rows, _, weights = self._data
        if (counts := self._counts) is None:
            for_each(note_moves, slices(len(labels), _TASK_ROWS))
            if points.weights is None:
                select_medians(rows, labels, changed, self._medians)
            else:
                found = medians_by_sorting(points, labels, self.k, changed)
                self._medians[changed] = found[changed]
            return self._medians

        def recount(moves: list[tuple[np.ndarray, ...]], slab: slice) -> None:
            for each in moves:
                _move_rows(rows, weights, grid, *each, slab.start, slab.stop, counts)

        def find(slab: slice) -> None:
            scratch = np.empty(len(grid))
            _find_medians(counts, changed, slab.start, slab.stop, scratch, self._medians)

        grid, n_columns = points.grids.weights, rows.shape[1]
        slabs = list(slices(n_columns, min(-(-n_columns // thread_count()), _SLAB)))
        parts = list(slices(len(labels), _TASK_ROWS))
        for some in slices(len(parts), _ROWS_AT_ONCE // _TASK_ROWS):
            for_each(functools.partial(recount, gather(note_moves, parts[some])), slabs)
        for_each(find, slabs)
        return self._medians


def count_digits(
    points: ArrayPasses, weights: np.ndarray, labels: np.ndarray, question: Question
) -> np.ndarray:
    """As ``ArrayPasses.count_digits``, with the ``weights`` as kernels take them."""
    (keys, columns, shift, width, prefixes), grid = question, points.grids.weights
    bits = points.rows.view(keys.bits)
    bits.flags.writeable = False
    n_columns, counts = prefixes.shape[2], np.zeros((len(grid), *prefixes.shape, 1 << width))
    asked = map(np.uint64, (keys.flip, keys.flip_if_negative, shift, width))
    question_data = *asked, np.require(prefixes, requirements="W"), columns.start

    def task(rows: slice, own: slice) -> None:
        part = bits[rows], weights[rows], labels[rows]
        _count_digits(*part, grid, question_data, own.start, own.stop, counts)

    # Threads take columns of their own, and move through the rows together.
    for rows in slices(len(bits), _CELLS_AT_ONCE // n_columns):
        for_each(functools.partial(task, rows), slices(n_columns, -(-n_columns // thread_count())))
    return counts


@kernel
def _count_digits(
    bits: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    grid: np.ndarray,
    question: tuple,
    start: int,
    stop: int,
    counts: np.ndarray,
) -> None:
    """Add the answer to a ``core.radix.Question`` to ``counts`` (limbs, 2, k, columns, digits).

    It covers the question's columns ``start:stop``, and is exact. ``bits`` (n, d) holds the rows
    viewed as unsigned integers, ``labels`` is (n,), and ``grid`` (limbs,) is the weights' grid.
    """
    flip, flip_if_negative, shift, width, prefixes, first_column = question
    last_digit = np.uint64(counts.shape[4] - 1)
    for row in range(len(bits)):
        weight, cluster = factor(weights, row), np.uintp(labels[row])
        for limb in range(len(grid)):
            piece, weight = split_off(weight, grid[limb])
            for j in range(start, stop):
                key = np.uint64(cell(bits, row, first_column + j))
                key = (key ^ (flip_if_negative if key >= flip else flip)) >> shift
                for side in range(2):
                    if key >> width == prefixes[side, cluster, np.uintp(j)]:
                        counts[limb, side, cluster, np.uintp(j), key & last_digit] += piece


@kernel
def _move_rows(
    rows: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    moved: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    first_column: int,
    last_column: int,
    counts: np.ndarray,
) -> None:
    """Move the weight of some rows of bytes between clusters, in ``counts`` (limbs, k, d, bins).

    Row ``moved[i]`` leaves ``sources[i]``, which may be ``NOWHERE``, and joins ``targets[i]``. The
    counts stay exact, and only the given columns are touched.
    """
    slab = rows[:, first_column:last_column]
    for move, row in enumerate(moved):
        prefetch(slab, moved[np.uintp(min(move + _ROWS_AHEAD, len(moved) - 1))])
        weight, source, target = factor(weights, row), sources[move], np.uintp(targets[move])
        for limb in range(len(grid)):
            piece, weight = split_off(weight, grid[limb])
            for j in range(first_column, last_column):
                counts[limb, target, j, cell(rows, row, j)] += piece
                if source != NOWHERE:
                    counts[limb, source, j, cell(rows, row, j)] -= piece


@kernel
def _find_medians(
    counts: np.ndarray,
    wanted: np.ndarray,
    start: int,
    stop: int,
    excess: np.ndarray,
    medians: np.ndarray,
) -> None:
    """Fill ``medians[wanted, start:stop]`` with the bits of ``core.medians.median_of_counts``.

    ``counts`` is (limbs, k, d, bins). ``excess`` (limbs,) is scratch space, for the weight up to a
    value less the weight above it.
    """
    for cluster in range(len(wanted)):
        for j in range(start, stop if wanted[cluster] else start):
            for limb in range(len(excess)):
                excess[limb] = -_total(counts[limb, cluster, j])
            low = high = 0
            for value in range(256):
                joined = 0.0
                for limb in range(len(excess)):
                    keep_rolled()
                    excess[limb] += 2 * counts[limb, cluster, j, value]
                    joined += excess[limb]
                if joined > 0:
                    break
                low, high = low + (joined < 0), high + 1
            medians[cluster, j] = (low + high) / 2


@unordered
def _total(counts: np.ndarray) -> float:
    total = 0.0
    for value in range(len(counts)):
        total += counts[value]
    return total

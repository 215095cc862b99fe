"""Running sums, touched only for the rows that change cluster."""

import threading

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.storage import cell, factor, prefetch
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.sums import Tally

NOWHERE = -1


class RunningSums:
    """The sums are exact, so taking a row out leaves no trace of it."""

    def __init__(
        self,
        rows: np.ndarray,
        scales: np.ndarray,
        weights: np.ndarray,
        grids: tuple[np.ndarray, np.ndarray],
        empty: Tally,
    ) -> None:
        self.k = empty.weights.shape[1]
        self._data = rows, scales, weights, *grids
        self._tally = empty
        self._counted = np.full(len(rows), NOWHERE, np.int32)
        self._fresh = True

    def update(self, labels: np.ndarray) -> Tally:
        n_limbs, _, n_columns = self._tally.sums.shape
        n_rows = len(labels)
        n_moved = n_rows if self._fresh else np.count_nonzero(labels != self._counted)
        self._fresh = False
        caller = threading.get_ident()
        tallies = {caller: self._tally}

        def task(part: slice) -> None:
            thread = threading.get_ident()
            if thread not in tallies:
                sums, weights = self._tally.sums, self._tally.weights
                tallies[thread] = Tally(np.zeros(sums.shape), np.zeros(weights.shape))
            sums, weights = tallies[thread].sums, tallies[thread].weights
            moves = part.start, part.stop, labels, self._counted
            _move_rows(*self._data, *moves, np.empty(n_columns), sums, weights)

        most = 8 * n_limbs * (n_columns + 16)
        parts = list(row_ranges(n_rows, 5 + most * n_moved / n_rows, most))
        # Each further thread needs sums of its own, which only many moves can repay.
        if n_moved >= 4 * self.k * min(len(parts), 16):
            for_each(task, parts)
        else:
            for part in parts:
                task(part)
        self._tally = sum((t for thread, t in tallies.items() if thread != caller), self._tally)
        return self._tally


@kernel
def _move_rows(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
    weight_grid: np.ndarray,
    start: int,
    stop: int,
    labels: np.ndarray,
    counted: np.ndarray,
    rest: np.ndarray,
    sums: np.ndarray,
    weight_sums: np.ndarray,
) -> None:
    row = _next_move(labels, counted, start, stop)
    while row < stop:
        following = _next_move(labels, counted, row + 1, stop)
        prefetch(rows, min(following, stop - 1))
        source, target = counted[row], np.uintp(labels[row])
        scale, weight = factor(scales, row), factor(weights, row)
        for j in range(len(rest)):
            rest[j] = np.float64(cell(rows, row, j)) * scale * weight
        for limb in range(len(grid)):
            rounder = grid[limb]
            if source != NOWHERE:
                for j in range(len(rest)):
                    sums[limb, np.uintp(source), j] -= (rest[j] + rounder) - rounder
            for j in range(len(rest)):
                piece = (rest[j] + rounder) - rounder
                sums[limb, target, j] += piece
                rest[j] -= piece
        for limb in range(len(weight_grid)):
            piece = (weight + weight_grid[limb]) - weight_grid[limb]
            weight -= piece
            weight_sums[limb, target] += piece
            if source != NOWHERE:
                weight_sums[limb, source] -= piece
        counted[row] = target
        row = following


@inline
def _next_move(labels: np.ndarray, counted: np.ndarray, row: int, stop: int) -> int:
    while row < stop and labels[np.uintp(row)] == counted[np.uintp(row)]:
        row += 1
    return row

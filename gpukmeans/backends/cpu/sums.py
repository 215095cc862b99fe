"""Running sums, touched only for the rows that change cluster."""

import threading
from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.storage import KernelData, aligned, cell, factor, prefetch, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.vectors import load, splat, store
from gpukmeans.backends.threads import for_each
from gpukmeans.core.sums import Tally

NOWHERE = -1

_LANES = 8
_STRETCH = 256
_AHEAD = 3


class Ledger(NamedTuple):
    """One thread's sums, and its working space."""

    grid: np.ndarray
    weight_grid: np.ndarray
    counted: np.ndarray
    """The cluster in whose sums each row is. All threads share it."""
    sums: np.ndarray
    """Padded to whole vectors."""
    weights: np.ndarray
    moved: np.ndarray
    values: np.ndarray


class RunningSums:
    """The sums are exact, so taking a row out leaves no trace of it."""

    def __init__(self, data: KernelData, grid: np.ndarray, weight_grid: np.ndarray, k: int) -> None:
        self.k, self._data = k, data
        self._shared = grid, weight_grid, np.full(len(data[0]), NOWHERE, np.int32)
        self.ledger = self._new_ledger()
        self._n_moved = len(data[0])

    def update(self, labels: np.ndarray) -> Tally:
        (n_rows, n_columns), mine = self._data[0].shape, self.ledger
        ledgers, counts = {threading.get_ident(): mine}, []

        def task(part: slice) -> None:
            thread = threading.get_ident()
            if thread not in ledgers:
                ledgers[thread] = self._new_ledger()
            counts.append(move_rows(*self._data, part.start, part.stop, labels, ledgers[thread]))

        # About as many rows will move as did last time.
        most = 8 * len(mine.grid) * (n_columns + 16)
        parts = list(row_ranges(n_rows, 2 + most * self._n_moved / n_rows, most))
        # Each further thread needs sums of its own, which only many moves can repay.
        if self._n_moved >= 4 * self.k * min(len(parts), 16):
            for_each(task, parts)
        else:
            for part in parts:
                task(part)
        self._n_moved = sum(counts)
        for ledger in ledgers.values():
            if ledger is not mine:
                mine.sums[...] += ledger.sums
                mine.weights[...] += ledger.weights
        return Tally(mine.sums[:, :, :n_columns], mine.weights)

    def _new_ledger(self) -> Ledger:
        grid, weight_grid, _ = self._shared
        width = round_up(self._data[0].shape[1], _LANES)
        return Ledger(
            *self._shared,
            sums=aligned((len(grid), self.k, width), np.float64),
            weights=np.zeros((len(weight_grid), self.k)),
            moved=np.empty(2 * _STRETCH, np.intp),
            values=aligned((max(1, 256 // width), width), np.float64),
        )


@kernel
def move_rows(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    labels: np.ndarray,
    ledger: Ledger,
) -> int:
    """Make the sums follow the labels of rows ``start:stop``. Returns how many moved."""
    moved, values, n_moved, count = ledger.moved, ledger.values, 0, 0
    for first in range(start, stop, _STRETCH):
        count = _list_moves(
            labels, ledger.counted, first, min(first + _STRETCH, stop), moved, count
        )
        if count < _STRETCH and first + _STRETCH < stop:
            continue
        # Narrow rows are written out several at a time: a vector cannot load what was just stored.
        for done in range(0, count, len(values)):
            for line in range(min(len(values), count - done)):
                row, coming = moved[done + line], moved[min(done + line + _AHEAD, count - 1)]
                prefetch(rows, coming)
                scale, weight = factor(scales, row), factor(weights, row)
                for j in range(rows.shape[1]):
                    values[line, j] = np.float64(cell(rows, row, j)) * scale * weight
            for line in range(min(len(values), count - done)):
                row, place = moved[done + line], np.uintp(moved[done + line])
                _move(ledger, line, factor(weights, row), ledger.counted[place], labels[place])
                ledger.counted[place] = labels[place]
        n_moved, count = n_moved + count, 0
    return n_moved


@inline
def _list_moves(
    labels: np.ndarray, counted: np.ndarray, start: int, stop: int, moved: np.ndarray, count: int
) -> int:
    for first in range(start, stop, 32):
        now, before = labels[first : min(first + 32, stop)], counted[first:]
        differences = np.int32(0)
        for i in range(len(now)):
            differences = np.int32(differences | (now[i] ^ before[i]))
        for i in range(len(now) if differences else 0):
            moved[np.uintp(count)] = first + i
            count += now[i] != before[i]
    return count


@inline
def _move(ledger: Ledger, line: int, weight: float, source: int, target: int) -> None:
    sums, (n_limbs, k, width) = ledger.sums, ledger.sums.shape
    values, first = ledger.values, line * width
    for limb in range(n_limbs):
        rounder = splat(ledger.grid[limb])
        joined, left = (limb * k + target) * width, (limb * k + source) * width
        for j in range(0, width, _LANES):
            rest = load(values, first + j)
            piece = (rest + rounder) - rounder
            store(sums, joined + j, load(sums, joined + j) + piece)
            if source != NOWHERE:
                store(sums, left + j, load(sums, left + j) - piece)
            if limb + 1 < n_limbs:
                store(values, first + j, rest - piece)
    for limb in range(len(ledger.weight_grid)):
        share = (weight + ledger.weight_grid[limb]) - ledger.weight_grid[limb]
        weight -= share
        ledger.weights[limb, np.uint32(target)] += share
        if source != NOWHERE:
            ledger.weights[limb, np.uint32(source)] -= share

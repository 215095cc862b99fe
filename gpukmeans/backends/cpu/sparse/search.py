"""The nearest centres, which are sought again only for rows that a move may have unsettled.

Hamerly, "Making k-means even faster" (2010), with one number a row: the lead of its centre over the
next nearest, in Euclidean distance.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.picks import first_bits
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    keep_rolled,
    lanes_less,
    least,
    load,
    lowest_bit,
    minimum,
)
from gpukmeans.backends.cpu.sparse.reference import Cells, prefetch_row, reference
from gpukmeans.backends.cpu.sparse.sieve import Scratch, Sieve, bound, new_scratch, work_per_row
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each

_MARGIN = 1e-6  # Far beyond the rounding of the reference, of moves and of leads.
_UNDERFLOW = 1e-150


class Search:
    def __init__(self, cells: Cells, sieve: Sieve) -> None:
        self._cells, self._sieve = cells, sieve
        self._labels = np.zeros(len(cells.indptr) - 1, np.int32)
        self._leads = np.zeros(len(self._labels))
        self._losses = np.zeros(len(sieve.masses.centers))

    def labels(self) -> np.ndarray:
        """In an array that the next call overwrites."""
        cells, k = self._cells, len(self._losses)
        state = self._losses, self._leads, self._labels
        for_each(
            lambda s: _assign(cells, s.start, s.stop, self._sieve, new_scratch(cells, k), *state),
            row_ranges(len(self._labels), work_per_row(cells, k)),
        )
        return self._labels

    def allow_for(self, moves: np.ndarray) -> None:
        """Take in how far each of the sieve's centres has moved since the last labels."""
        moves = moves * (1 + _MARGIN) + _UNDERFLOW
        second, longest = np.sort(np.append(moves, 0))[-2:]
        self._losses = moves + np.where(moves == longest, second, longest)


@kernel
def _assign(
    cells: Cells,
    start: int,
    stop: int,
    sieve: Sieve,
    scratch: Scratch,
    losses: np.ndarray,
    leads: np.ndarray,
    labels: np.ndarray,
) -> None:
    low, high = scratch.low, scratch.high
    for row in range(start, stop):
        leads[row] -= losses[np.uint32(labels[row])]
    ahead = start
    for row in range(start, stop):
        if leads[row] > 0:
            continue
        ahead = min(ahead + 1, stop - 1)
        while ahead < stop - 1 and (ahead <= row + 1 or leads[ahead] > 0):
            ahead += 1
        prefetch_row(cells, ahead)  # The hardware cannot guess which rows are passed over.
        bound(cells, row, sieve, scratch)
        ceiling, best = _least(high), 0
        for lane in range(0, len(high), DOUBLES):
            keep_rolled()
            lowest = first_bits(DOUBLES) - lanes_less(ceiling, load(high, lane))
            best = lane + lowest_bit(lowest) if lowest else best
        low[best] = np.inf
        floor = _least(low)
        labels[row] = best
        leads[row] = np.sqrt(floor) * (1 - _MARGIN) - np.sqrt(ceiling) if sieve.is_l2 else 0
        if floor > ceiling:
            continue
        labels[row], nearest = 0, np.inf
        for center in range(len(losses)):
            if center == best or low[center] <= ceiling:
                exact = reference(cells, row, sieve.masses, center, sieve.is_l2, scratch.terms)
                if exact < nearest:
                    labels[row], nearest = center, exact


@inline
def _least(values: np.ndarray) -> float:
    lowest = load(values, 0)
    for lane in range(DOUBLES, len(values), DOUBLES):
        keep_rolled()
        lowest = minimum(lowest, load(values, lane))
    return least(lowest)

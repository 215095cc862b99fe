"""The nearest centres, which are sought again only for rows whose label may have changed.

Hamerly, "Making k-means even faster" (2010), with one number a row. That is its *margin*: at least
how much farther the next nearest centre is than its own, in Euclidean distance. L1 keeps no margin.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.indices import low_bits
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    keep_rolled,
    lanes_less,
    least,
    load,
    lowest_bit,
    minimum,
)
from gpukmeans.backends.cpu.sparse.filter import (
    Filter,
    Scratch,
    bound_distances,
    new_scratch,
    work_per_row,
)
from gpukmeans.backends.cpu.sparse.reference import Csr, prefetch_row, reference
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each

_SLACK = 1e-6  # Far beyond the rounding of the reference, of drift and of margins.
_UNDERFLOW = 1e-150


class HamerlySearch:
    def __init__(self, csr: Csr, filter_: Filter) -> None:
        self._csr, self._filter = csr, filter_
        self._labels = np.zeros(len(csr.indptr) - 1, np.int32)
        self._margins = np.zeros(len(self._labels))
        self._shrinkage = np.zeros(len(filter_.norms.centers))

    def labels(self) -> np.ndarray:
        """Each row's nearest centre, in an array that the next call overwrites."""
        csr, k = self._csr, len(self._shrinkage)
        state = self._shrinkage, self._margins, self._labels
        for_each(
            lambda s: _assign(csr, s.start, s.stop, self._filter, new_scratch(csr, k), *state),
            row_ranges(len(self._labels), work_per_row(csr, k)),
        )
        return self._labels

    def loosen(self, drift: np.ndarray) -> None:
        """Take in how far each of the filter's centres has moved since the last labels.

        A row's margin shrinks by its own centre's drift, plus the largest among the others.
        """
        drift = drift * (1 + _SLACK) + _UNDERFLOW
        second, longest = np.sort(np.append(drift, 0))[-2:]
        self._shrinkage = drift + np.where(drift == longest, second, longest)


@kernel
def _assign(
    csr: Csr,
    start: int,
    stop: int,
    filter_: Filter,
    scratch: Scratch,
    shrinkage: np.ndarray,
    margins: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Bring ``labels`` (n,) and ``margins`` (n,) up to date for rows ``start:stop``.

    ``shrinkage`` (k,) is what each label takes off a margin. A row whose margin stays positive is
    skipped. The filter labels the others, and the reference rechecks where its bounds overlap.
    """
    low, high = scratch.low, scratch.high
    for row in range(start, stop):
        margins[row] -= shrinkage[np.uint32(labels[row])]
    ahead = start
    for row in range(start, stop):
        if margins[row] > 0:
            continue
        ahead = min(ahead + 1, stop - 1)
        while ahead < stop - 1 and (ahead <= row + 1 or margins[ahead] > 0):
            ahead += 1
        prefetch_row(csr, ahead)  # The hardware cannot guess which rows are passed over.
        bound_distances(csr, row, filter_, scratch)
        ceiling, best = _least(high), 0
        for lane in range(0, len(high), DOUBLES):
            keep_rolled()
            lowest = low_bits(DOUBLES) - lanes_less(ceiling, load(high, lane))
            best = lane + lowest_bit(lowest) if lowest else best
        low[best] = np.inf
        floor = _least(low)
        labels[row] = best
        margins[row] = np.sqrt(floor) * (1 - _SLACK) - np.sqrt(ceiling) if filter_.is_l2 else 0
        if floor > ceiling:
            continue
        labels[row], nearest = 0, np.inf
        for center in range(len(shrinkage)):
            if center == best or low[center] <= ceiling:
                exact = reference(csr, row, filter_.norms, center, filter_.is_l2, scratch.terms)
                if exact < nearest:
                    labels[row], nearest = center, exact


@inline
def _least(values: np.ndarray) -> float:
    lowest = load(values, 0)
    for lane in range(DOUBLES, len(values), DOUBLES):
        keep_rolled()
        lowest = minimum(lowest, load(values, lane))
    return least(lowest)

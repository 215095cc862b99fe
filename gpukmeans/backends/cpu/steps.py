"""Many steps of k-means in one call, for jobs so small that Python's own time would dominate.

It gives the very bits of ``core.step.step`` with ``means``.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.search.assigner import assign, follow_centers
from gpukmeans.backends.cpu.search.bounds import Bounds, Scratch
from gpukmeans.backends.cpu.search.sieve import Sieve
from gpukmeans.backends.cpu.sums import Ledger, move_rows
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING


@kernel
def take_steps(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    sieve: Sieve,
    bounds: Bounds,
    scratch: Scratch,
    ledger: Ledger,
    centers: np.ndarray,
    quantum: float,
    quanta: int,
    limit: int,
) -> tuple[int, int]:
    """Move ``centers`` in place. Returns the steps that were completed, and the status."""
    first_row = len(rows[:0])  # A literal 0 would have each kernel compiled a second time.
    for done in range(limit):
        follow_centers(sieve, bounds, centers, scratch.spare)
        assign(rows, scales, first_row, len(rows), sieve, bounds, scratch)
        move_rows(rows, scales, weights, first_row, len(rows), bounds.labels, ledger)
        for center in range(len(centers)):
            if not _weight(ledger, center) > 0:
                return done, EMPTY_CLUSTER
        for center in range(len(centers)):
            weight = _weight(ledger, center)
            for j in range(centers.shape[1]):
                centers[center, j] = ledger.sums[0, center, j] / weight
            for limb in range(1, len(ledger.sums)):
                for j in range(centers.shape[1]):
                    centers[center, j] += ledger.sums[limb, center, j] / weight
        if _shift_in_quanta(centers, bounds.centers, quantum) <= quanta:
            return done + 1, CONVERGED
    return limit, RUNNING


@inline
def _weight(ledger: Ledger, center: int) -> float:
    weight = 0.0
    for limb in range(len(ledger.weights)):
        weight += ledger.weights[limb, center]
    return weight


@unordered
def _shift_in_quanta(centers: np.ndarray, earlier: np.ndarray, quantum: float) -> float:
    quanta = 0.0
    for center in range(len(centers)):
        for j in range(centers.shape[1]):
            quanta += _quanta(centers[center, j] - earlier[center, j], quantum)
    return quanta


@inline
def _quanta(shift: float, quantum: float) -> float:
    return np.ceil(shift * shift / quantum)

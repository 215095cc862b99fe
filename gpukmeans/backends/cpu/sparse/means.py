"""The arithmetic of ``core.step`` for means, fused into one visit to each centre that changes.

With wide centres, that module's array code would cost more than the pass over the rows.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel, unordered
from gpukmeans.backends.cpu.sparse.reference import pairwise_sum, weigh
from gpukmeans.backends.cpu.sparse.sieve import Sieve, refresh
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import Masses
from gpukmeans.backends.threads import for_each
from gpukmeans.core.step import Tolerance
from gpukmeans.core.sums import Tally, join


def move_to_means(
    sieve: Sieve, tally: Tally, changed: np.ndarray, unit: bool, tolerance: Tolerance
) -> tuple[np.ndarray, bool]:
    """Move some of the sieve's centres in place.

    Returns how far each centre went, and whether the tolerance allows that.
    """
    n_columns, (moves, shifts) = tally.sums.shape[2], np.zeros((2, tally.sums.shape[1]))
    fixed = sieve.masses, sieve.is_l2, tally.sums, join(tally.weights), unit, tolerance.quantum

    def task(part: slice) -> None:
        _move(*fixed, changed[part], *np.empty((2, n_columns)), moves, shifts)

    if len(changed):
        for_each(task, row_ranges(len(changed), 40 * n_columns))
        refresh(sieve, changed)
    return moves, bool(shifts.sum() <= tolerance.quanta)


@kernel
def _move(
    masses: Masses,
    is_l2: bool,
    sums: np.ndarray,
    weights: np.ndarray,
    unit: bool,
    quantum: float,
    clusters: np.ndarray,
    mean: np.ndarray,
    terms: np.ndarray,
    moves: np.ndarray,
    shifts: np.ndarray,
) -> None:
    width = len(mean)
    for i in range(len(clusters)):
        cluster = clusters[i]
        center, weight, line = masses.centers[cluster], weights[cluster], sums[0, cluster]
        for j in range(width):
            mean[j] = line[j] / weight
        for limb in range(1, len(sums)):
            line = sums[limb, cluster]
            for j in range(width):
                mean[j] += line[j] / weight
        if unit:
            for j in range(width):
                terms[j] = mean[j] * mean[j]
            length = np.sqrt(pairwise_sum(terms, width))
            if length == 0:
                continue
            for j in range(width):
                mean[j] /= length
        moves[cluster] = _distance(mean, center)
        for j in range(width):
            shift = mean[j] - center[j]
            terms[j] = np.ceil(shift * shift / quantum)
            center[j] = mean[j]
        shifts[cluster] = pairwise_sum(terms, width)
        weigh(masses, cluster, is_l2)


@unordered
def _distance(here: np.ndarray, there: np.ndarray) -> float:
    squares = 0.0
    for j in range(len(here)):
        squares += (here[j] - there[j]) * (here[j] - there[j])
    return np.sqrt(squares)

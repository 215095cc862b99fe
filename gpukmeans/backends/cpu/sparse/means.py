"""The arithmetic of ``core.step`` for means, fused into one visit to each centre that changes.

With wide centres, that module's array code would cost more than the pass over the rows.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel, unordered
from gpukmeans.backends.cpu.limbs import pairwise_sum, scale_to_unit_length
from gpukmeans.backends.cpu.sparse.filter import Filter, refresh
from gpukmeans.backends.cpu.sparse.reference import fill_center_norm
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse.reference import CenterNorms
from gpukmeans.backends.threads import for_each
from gpukmeans.core.step import Tolerance
from gpukmeans.core.sums import Tally, join


def move_to_means(
    filter_: Filter, tally: Tally, changed: np.ndarray, unit: bool, tolerance: Tolerance
) -> tuple[np.ndarray, bool]:
    """Move the filter's ``changed`` centres in place, to length 1 if ``unit``.

    Returns how far each centre went, and whether the tolerance allows that.
    """
    n_columns, (drift, shifts) = tally.sums.shape[2], np.zeros((2, tally.sums.shape[1]))
    fixed = filter_.norms, filter_.is_l2, tally.sums, join(tally.weights), unit, tolerance.quantum

    def task(part: slice) -> None:
        _move(*fixed, changed[part], *np.empty((2, n_columns)), drift, shifts)

    if len(changed):
        for_each(task, row_ranges(len(changed), 40 * n_columns))
        refresh(filter_, changed)
    return drift, bool(shifts.sum() <= tolerance.quanta)


@kernel
def _move(
    norms: CenterNorms,
    is_l2: bool,
    sums: np.ndarray,
    weights: np.ndarray,
    unit: bool,
    quantum: float,
    clusters: np.ndarray,
    mean: np.ndarray,
    terms: np.ndarray,
    drift: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Move the centres ``clusters`` in ``norms`` to their means, with the bits of ``core.step``.

    ``sums`` is (limbs, k, d) and ``weights`` (k,). ``drift`` (k,) gets each centre's Euclidean
    move, and ``shifts`` (k,) its square in quanta. ``mean`` and ``terms``, both (d,), are scratch
    space.
    """
    width = len(mean)
    for i in range(len(clusters)):
        cluster = clusters[i]
        center, weight, limb_sums = norms.centers[cluster], weights[cluster], sums[0, cluster]
        for j in range(width):
            mean[j] = limb_sums[j] / weight
        for limb in range(1, len(sums)):
            limb_sums = sums[limb, cluster]
            for j in range(width):
                mean[j] += limb_sums[j] / weight
        if unit and not scale_to_unit_length(mean, width, terms):
            continue
        drift[cluster] = _distance(mean, center)
        for j in range(width):
            shift = mean[j] - center[j]
            terms[j] = np.ceil(shift * shift / quantum)
            center[j] = mean[j]
        shifts[cluster] = pairwise_sum(terms, width)
        fill_center_norm(norms, cluster, is_l2)


@unordered
def _distance(here: np.ndarray, there: np.ndarray) -> float:
    squares = 0.0
    for j in range(len(here)):
        squares += (here[j] - there[j]) * (here[j] - there[j])
    return np.sqrt(squares)

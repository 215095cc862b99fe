"""The exact recheck: where the filter cannot tell the nearest centre, the reference decides."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.reference import is_nearer, unordered_reference
from gpukmeans.backends.cpu.search.bounds import GROW, SHRINK, Bounds, may_hold_nearest
from gpukmeans.backends.cpu.search.error_bounds import error_bound_of, length, lower_bound
from gpukmeans.backends.cpu.search.filter import INFINITY, UNDERFLOW, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import score_slot
from gpukmeans.backends.cpu.simd.cells import factor

_LONGEST = 1e37


@subroutine
def recheck(
    rows: np.ndarray,
    scales: np.ndarray,
    filter_: Filter,
    bounds: Bounds,
    state: Any,
    packed_row: np.ndarray,
) -> None:
    """Give a packed row its exact label, and tighten the bounds of the groups that may hold it.

    Only centres whose scores leave them a chance are measured by the reference.
    """
    row, scale, centers = state.row, factor(scales, state.row), bounds.centers
    lower, error = bounds.lower[:, row], error_bound_of(filter_, state)
    nearest, shortest = -1, np.inf
    for group in range(len(lower)):
        if not (may_hold_nearest(bounds, state, group) or group == state.group):
            continue
        lower[group] = INFINITY
        for slot in range(group * filter_.group_size, (group + 1) * filter_.group_size):
            center = filter_.slot_centers[slot]
            if center < 0:
                break
            bound = lower_bound(filter_.is_l2, score_slot(filter_, packed_row, state, slot), error)
            if bound > state.upper:
                lower[group] = min(lower[group], bound)
                continue
            distance = unordered_reference(rows, row, scale, centers, center, filter_.is_l2)
            if is_nearer(
                rows, row, scale, centers, filter_.is_l2, (center, distance), (nearest, shortest)
            ):
                nearest, center, shortest, distance = center, nearest, distance, shortest
            if center >= 0:
                loser = filter_.center_slots[center] // filter_.group_size
                lower[loser] = min(lower[loser], exact_lower(filter_, distance))
    bounds.labels[row] = nearest
    bounds.upper[row] = exact_upper(filter_, shortest)


@inline
def exact_lower(filter_: Filter, distance: float) -> np.float32:
    """A reference distance as a lower bound for ``Bounds``, rounded down."""
    return np.float32(min(filter_length(filter_, distance), _LONGEST)) * SHRINK


@inline
def exact_upper(filter_: Filter, distance: float) -> np.float32:
    return np.float32(filter_length(filter_, distance)) * GROW + UNDERFLOW


@inline
def filter_length(filter_: Filter, distance: float) -> float:
    """A reference distance as a length in the filter's scale."""
    return length(filter_.is_l2, distance) * filter_.scale

"""The close calls, which a filter must leave to the reference."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.reference import is_nearer, nearly_reference
from gpukmeans.backends.cpu.search.bounds import GROW, SHRINK, Bounds, is_open
from gpukmeans.backends.cpu.search.filters import score_slot
from gpukmeans.backends.cpu.search.sieve import INFINITY, UNDERFLOW, Sieve, doubts_of, lower_limit
from gpukmeans.backends.cpu.simd.cells import factor

_LONGEST = 1e37


@subroutine
def settle(
    rows: np.ndarray,
    scales: np.ndarray,
    sieve: Sieve,
    bounds: Bounds,
    record: Any,
    line: np.ndarray,
) -> None:
    """Choose a staged row's centre among its open groups, and tighten the bounds on those."""
    row, scale, centers = record.row, factor(scales, record.row), bounds.centers
    lower, doubts = bounds.lower[:, row], doubts_of(sieve, record)
    nearest, shortest = -1, np.inf
    for group in range(len(lower)):
        if not (is_open(bounds, record, group) or group == record.group):
            continue
        lower[group] = INFINITY
        for slot in range(group * sieve.group_size, (group + 1) * sieve.group_size):
            center = sieve.slot_centers[slot]
            if center < 0:
                break
            limit = lower_limit(sieve.is_l2, score_slot(sieve, line, record, slot), doubts)
            if limit > record.upper:
                lower[group] = min(lower[group], limit)
                continue
            distance = nearly_reference(rows, row, scale, centers, center, sieve.is_l2)
            if is_nearer(
                rows, row, scale, centers, sieve.is_l2, (center, distance), (nearest, shortest)
            ):
                nearest, center, shortest, distance = center, nearest, distance, shortest
            if center >= 0:
                loser = sieve.center_slots[center] // sieve.group_size
                lower[loser] = min(lower[loser], exact_lower(sieve, distance))
    bounds.labels[row] = nearest
    bounds.upper[row] = exact_upper(sieve, shortest)


@inline
def exact_lower(sieve: Sieve, distance: float) -> np.float32:
    return np.float32(min(in_filter_units(sieve, distance), _LONGEST)) * SHRINK


@inline
def exact_upper(sieve: Sieve, distance: float) -> np.float32:
    return np.float32(in_filter_units(sieve, distance)) * GROW + UNDERFLOW


@inline
def in_filter_units(sieve: Sieve, distance: float) -> float:
    return (distance if not sieve.is_l2 else np.sqrt(distance)) * sieve.zoom

"""The close calls, which a filter must leave to the reference."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.reference import nearly_reference, reference
from gpukmeans.backends.cpu.search.bounds import GROW, SHRINK, Bounds, is_open
from gpukmeans.backends.cpu.search.filters import score_slot
from gpukmeans.backends.cpu.search.sieve import INFINITY, UNDERFLOW, Sieve, doubts_of, lower_limit
from gpukmeans.backends.cpu.storage import factor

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
    # Two sums of the same terms, in any orders, differ by less than this share.
    blur = 1 + (rows.shape[1] + 1) * 2.0**-51
    nearest, shortest = -1, np.inf
    for group in range(len(lower)):
        if not (is_open(bounds, record, group) or group == record.group):
            continue
        lower[group] = INFINITY
        for slot in range(group * sieve.group_size, (group + 1) * sieve.group_size):
            center = sieve.slot_centers[slot]
            if center < 0:
                break
            limit = lower_limit(sieve.power, score_slot(sieve, line, record, slot), doubts)
            if limit > record.upper:
                lower[group] = min(lower[group], limit)
                continue
            distance = nearly_reference(rows, row, scale, centers, center, sieve.power)
            wins = distance < shortest
            if distance <= shortest * blur and shortest <= distance * blur:
                this = reference(rows, row, scale, centers, center, sieve.power)
                that = reference(rows, row, scale, centers, nearest, sieve.power)
                wins = this < that or (this == that and center < nearest)
            if wins:
                nearest, center, shortest, distance = center, nearest, distance, shortest
            if center >= 0:
                loser = sieve.center_slots[center] // sieve.group_size
                limit = np.float32(min(in_filter_units(sieve, distance), _LONGEST)) * SHRINK
                lower[loser] = min(lower[loser], limit)
    bounds.labels[row] = nearest
    bounds.upper[row] = np.float32(in_filter_units(sieve, shortest)) * GROW + UNDERFLOW


@inline
def in_filter_units(sieve: Sieve, distance: float) -> float:
    return (distance if sieve.power == 1 else np.sqrt(distance)) * sieve.zoom

"""Bounds that skip most of the distances.

Each row keeps an upper bound on its distance to its own centre and, for each group of centres, a
lower bound on its distance to the others in that group. When a centre moves by s, a distance to it
changes by at most s, so the bounds loosen by that much. A group whose lower bound is still above
the upper bound cannot hold the nearest centre, nor one that ties with it.

Groups of one are Elkan's method (2003), a single group is Hamerly's (2010), and what lies between
is Yinyang (Ding and others, 2015).
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.filters import score_slot
from gpukmeans.backends.cpu.search.sieve import (
    ALL_LANES,
    EPSILON,
    INFINITY,
    LANES,
    ZERO,
    Sieve,
    doubts_of,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.simd.columns import one_column
from gpukmeans.backends.cpu.simd.picks import are_adjacent, first_bits, list_bits, scatter
from gpukmeans.backends.cpu.simd.vectors import keep_rolled, lanes_less, load, minimum, splat, store

SPAN = 1024
"""Rows whose bounds are loosened before a look at whether enough are active for a search."""

# Rounding must never tighten a bound.
GROW, SHRINK = np.float32(1 + 4 * EPSILON), np.float32(1 - 4 * EPSILON)


class Bounds(NamedTuple):
    labels: np.ndarray
    upper: np.ndarray
    """Or empty, if ``lower`` has one group and holds how far it is above the upper bound."""
    lower: np.ndarray
    """Shape (groups, rows). All three are padded to whole blocks of 64."""
    centers: np.ndarray
    """Where the centres were last seen."""
    drift: np.ndarray
    """How far each had moved by then since the bounds were set."""
    group_drift: np.ndarray
    whole_vectors: bool
    """Whether an active row brings its neighbours: in a column, all are read as quickly as one."""


@inline
def loosen(bounds: Bounds, start: int, stop: int, active: np.ndarray, count: int) -> int:
    """Allow for the drift, and add rows whose bounds now overlap to ``count`` active ones."""
    n_groups, stride = bounds.lower.shape
    for block in range(start, stop, 64):
        apart = 0
        for first in range(block, block + 64, LANES):
            keep_rolled()
            upper = one_column(bounds.drift[:, None], bounds.labels, first, 0, ZERO)
            if bounds.upper.size:
                upper, nearest_other = (load(bounds.upper, first) + upper) * GROW, splat(INFINITY)
                store(bounds.upper, first, upper)
                for group in range(n_groups):
                    keep_rolled()
                    lower = load(bounds.lower, group * stride + first) - bounds.group_drift[group]
                    store(bounds.lower, group * stride + first, lower * SHRINK)
                    nearest_other = minimum(lower * SHRINK, nearest_other)
                clear = lanes_less(upper, nearest_other)
            else:
                lead = (load(bounds.lower, first) - (upper + bounds.group_drift[0])) * SHRINK
                store(bounds.lower, first, lead)
                clear = lanes_less(ZERO, lead)
            apart |= (0 if bounds.whole_vectors and clear != ALL_LANES else clear) << first - block
        count = list_bits(~apart, block, stop, active, count)
    return count


@inline
def overlaps(upper: Any, lower: Any, count: int) -> int:
    """A bit for each of the first ``count`` lanes whose bounds do not settle its label."""
    return ~lanes_less(upper, lower) & first_bits(min(count, LANES))


@inline
def write_down(cells: np.ndarray, picks: np.ndarray, first: int, vector: Any) -> None:
    """``cells[picks[first:]] = vector``."""
    if are_adjacent(picks, first, LANES):
        store(cells, picks[np.uintp(first)], vector)
    else:
        scatter(cells, picks, first, vector)


@inline
def begin(sieve: Sieve, bounds: Bounds, record: Any, line: np.ndarray) -> None:
    """Start from a staged row's own centre, which tightens its upper bound."""
    record.slot = sieve.center_slots[np.uint32(bounds.labels[np.uintp(record.row)])]
    record.group = np.uint32(record.slot) // np.uint32(sieve.group_size)
    record.score = score_slot(sieve, line, record, record.slot)
    record.upper = upper_limit(sieve.is_l2, record.score, doubts_of(sieve, record))


@inline
def is_open(bounds: Bounds, record: Any, group: int) -> bool:
    return bounds.lower[np.uintp(group), np.uintp(record.row)] <= record.upper


@inline
def consider(sieve: Sieve, bounds: Bounds, record: Any, group: int, found: Any) -> None:
    """Take in a group's lowest score, the slot that has it, and the next lowest."""
    score, slot, next_score = found
    lower, doubts = bounds.lower[:, np.uintp(record.row)], doubts_of(sieve, record)
    wins = score < record.score or slot == record.slot
    lower[np.uintp(group)] = lower_limit(sieve.is_l2, next_score if wins else score, doubts)
    if wins and slot != record.slot:
        # The best so far has lost, so its group's lower bound must now cover it.
        beaten = lower_limit(sieve.is_l2, record.score, doubts)
        lower[record.group] = min(lower[record.group], beaten)
        record.slot, record.group, record.score = slot, group, score
        record.upper = upper_limit(sieve.is_l2, score, doubts)


@inline
def finish(sieve: Sieve, bounds: Bounds, record: Any) -> bool:
    """Write down the best. Returns whether some other centre may be as near."""
    bounds.labels[np.uintp(record.row)] = sieve.slot_centers[np.uint32(record.slot)]
    bounds.upper[np.uintp(record.row)] = record.upper
    close = False
    for group in range(len(bounds.lower)):
        close |= is_open(bounds, record, group)
    return close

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

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search.filters import score_slot
from gpukmeans.backends.cpu.search.sieve import (
    EPSILON,
    INFINITY,
    Sieve,
    doubts_of,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.vectors import lanes_less, load, lowest_bit

SPAN = 1024
"""Rows whose bounds are loosened together, and then used while they are in cache."""

# Rounding must never tighten a bound.
GROW, SHRINK = np.float32(1 + 4 * EPSILON), np.float32(1 - 4 * EPSILON)


class Bounds(NamedTuple):
    labels: np.ndarray
    upper: np.ndarray
    lower: np.ndarray
    """Shape (groups, rows)."""
    centers: np.ndarray
    """Where the centres were last seen."""
    drift: np.ndarray
    """How far each had moved by then since the bounds were set."""
    group_drift: np.ndarray


class Scratch(NamedTuple):
    """One thread's working space. Each search uses the parts that it needs."""

    active: np.ndarray
    """The rows of a span that need a search."""
    margins: np.ndarray
    """Three float32 for each row of a span."""
    records: np.ndarray
    staged: np.ndarray
    """A line for each record."""
    spare: np.ndarray
    picks: np.ndarray
    sums: np.ndarray


@subroutine
def loosen(bounds: Bounds, first: int, count: int, scratch: Scratch) -> int:
    """Allow for the drift, and list the rows whose bounds now overlap."""
    nearest_other, own = scratch.margins[0], scratch.margins[1]
    upper, labels = bounds.upper[first:], bounds.labels[first:]
    for i in range(count):
        own[i] = bounds.drift[np.uint32(labels[i])]
    for i in range(count):
        upper[i] = own[i] = (upper[i] + own[i]) * GROW
        nearest_other[i] = INFINITY
    for group in range(len(bounds.lower)):
        lower, drift = bounds.lower[group, first:], bounds.group_drift[group]
        for i in range(count):
            lower[i] = bound = (lower[i] - drift) * SHRINK
            nearest_other[i] = bound if bound < nearest_other[i] else nearest_other[i]
    n_active = 0
    for i in range(0, count, 64):
        apart = 0
        for lane in range(0, 64, 16):
            apart |= lanes_less(load(own, i + lane), load(nearest_other, i + lane)) << lane
        overlapping = ~apart if count - i >= 64 else ~apart & ((1 << (count - i)) - 1)
        while overlapping:
            scratch.active[np.uintp(n_active)] = first + i + lowest_bit(overlapping)
            overlapping &= overlapping - 1
            n_active += 1
    return n_active


@inline
def begin(sieve: Sieve, bounds: Bounds, record: Any, line: np.ndarray) -> None:
    """Start from a staged row's own centre, which tightens its upper bound."""
    record.slot = sieve.center_slots[np.uint32(bounds.labels[np.uintp(record.row)])]
    record.group = np.uint32(record.slot) // np.uint32(sieve.group_size)
    record.score = score_slot(sieve, line, record, record.slot)
    record.upper = upper_limit(sieve.power, record.score, doubts_of(sieve, record))


@inline
def is_open(bounds: Bounds, record: Any, group: int) -> bool:
    return bounds.lower[np.uintp(group), np.uintp(record.row)] <= record.upper


@inline
def consider(sieve: Sieve, bounds: Bounds, record: Any, group: int, found: Any) -> None:
    """Take in a group's lowest score, the slot that has it, and the next lowest."""
    score, slot, next_score = found
    lower, doubts = bounds.lower[:, np.uintp(record.row)], doubts_of(sieve, record)
    wins = score < record.score or slot == record.slot
    lower[np.uintp(group)] = lower_limit(sieve.power, next_score if wins else score, doubts)
    if wins and slot != record.slot:
        # The best so far has lost, so its group's lower bound must now cover it.
        beaten = lower_limit(sieve.power, record.score, doubts)
        lower[record.group] = min(lower[record.group], beaten)
        record.slot, record.group, record.score = slot, group, score
        record.upper = upper_limit(sieve.power, score, doubts)


@inline
def finish(sieve: Sieve, bounds: Bounds, record: Any) -> bool:
    """Write down the best. Returns whether some other centre may be as near."""
    bounds.labels[np.uintp(record.row)] = sieve.slot_centers[np.uint32(record.slot)]
    bounds.upper[np.uintp(record.row)] = record.upper
    close = False
    for group in range(len(bounds.lower)):
        close |= is_open(bounds, record, group)
    return close

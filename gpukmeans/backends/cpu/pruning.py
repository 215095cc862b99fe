"""Nearest centres, with bounds that skip most of the distances.

Each row keeps an upper bound on its distance to its own centre and, for each group of centres, a
lower bound on its distance to the others in that group. When a centre moves by s, a distance to it
changes by at most s, so the bounds loosen by that much. A group whose lower bound is still above
the upper bound cannot hold the nearest centre, nor one that ties with it.

Groups of one are Elkan's method (2003), a single group is Hamerly's (2010), and what lies between
is Yinyang (Ding and others, 2015).
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine
from gpukmeans.backends.cpu.reference import reference
from gpukmeans.backends.cpu.sieve import (
    EPSILON,
    INFINITY,
    Sieve,
    doubt,
    is_in_range,
    lower_limit,
    score_group,
    score_slot,
    stage,
    two_best,
    upper_limit,
)
from gpukmeans.backends.cpu.storage import factor, prefetch
from gpukmeans.backends.cpu.tiles import MAGNITUDES, TILE_ROWS

SPAN = 1024
"""Rows whose bounds are loosened together, and then used while they are in cache."""

# Rounding must never tighten a bound.
_GROW, _SHRINK = np.float32(1 + 4 * EPSILON), np.float32(1 - 4 * EPSILON)
_PREFETCH_AHEAD = 4


class Bounds(NamedTuple):
    labels: np.ndarray
    upper: np.ndarray
    lower: np.ndarray
    """Shape (groups, rows)."""
    drift: np.ndarray
    """How far each centre has moved since the bounds were set."""
    group_drift: np.ndarray


class Batch(NamedTuple):
    """Scratch space for rows that are worked on together, a line for each."""

    staged: np.ndarray
    records: np.ndarray
    picks: np.ndarray
    sums: np.ndarray
    nearest_other: np.ndarray
    """Of shape (SPAN,), like ``active``."""
    active: np.ndarray


RECORD = np.dtype(
    [
        ("row", np.intp),
        ("slot", np.int32),  # The best so far, with its group, score and upper bound.
        ("group", np.int32),
        ("score", np.float32),
        ("upper", np.float32),
        ("size", np.float32),
        ("score_doubt", np.float32),
        ("distance_doubt", np.float32),
    ],
    align=True,
)


@kernel
def measure_drift(sieve: Sieve, bounds: Bounds, centers: np.ndarray, earlier: np.ndarray) -> None:
    bounds.group_drift[:] = 0
    for center in range(len(centers)):
        shift = reference(centers, center, 1.0, earlier, center, _power(sieve))
        shift = shift if sieve.term == MAGNITUDES else np.sqrt(shift)
        drift = np.float32(min(shift * sieve.zoom, 1e38)) * _GROW
        group = sieve.center_slots[center] // sieve.group_size
        bounds.drift[center] = drift
        bounds.group_drift[group] = max(bounds.group_drift[group], drift)


@kernel
def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    sieve: Sieve,
    bounds: Bounds,
    batch: Batch,
) -> int:
    """Bring the labels and bounds of rows ``start:stop`` up to date. Returns the scores it took."""
    n_scores = 0
    for first in range(start, stop, SPAN):
        n_active = _loosen(bounds, first, min(SPAN, stop - first), batch)
        for done in range(0, n_active, len(batch.records)):
            count = min(len(batch.records), n_active - done)
            for line in range(count):
                prefetch(rows, batch.active[min(done + line + _PREFETCH_AHEAD, n_active - 1)])
                row = batch.records[line].row = batch.active[done + line]
                stage(sieve, rows, row, factor(scales, row), batch.staged, line)
            n_scores += _search(sieve, bounds, batch, count)
            for line in range(count):
                record = batch.records[line]
                bounds.labels[record.row] = sieve.slot_centers[record.slot]
                bounds.upper[record.row] = record.upper
                if _is_close(bounds, record):
                    _settle(rows, scales, centers, sieve, bounds, batch, line)
    return n_scores


@subroutine
def _loosen(bounds: Bounds, first: int, count: int, batch: Batch) -> int:
    """Allow for the drift, and list the rows whose bounds now overlap."""
    nearest_other = batch.nearest_other
    nearest_other[:count] = INFINITY
    for group in range(len(bounds.lower)):
        lower, drift = bounds.lower[group, first:], bounds.group_drift[group]
        for i in range(count):
            lower[i] = bound = (lower[i] - drift) * _SHRINK
            nearest_other[i] = bound if bound < nearest_other[i] else nearest_other[i]
    upper, labels, n_active = bounds.upper[first:], bounds.labels[first:], 0
    for i in range(count):
        upper[i] = bound = (upper[i] + bounds.drift[np.uint32(labels[i])]) * _GROW
        batch.active[np.uintp(n_active)] = first + i
        n_active += nearest_other[i] <= bound
    return n_active


@subroutine
def _search(sieve: Sieve, bounds: Bounds, batch: Batch, count: int) -> int:
    """Find each staged row's best score, among the groups that its bounds leave open."""
    records, picks, n_scores = batch.records, batch.picks, count
    for line in range(count):
        _begin(sieve, bounds, batch, line)
    for group in range(len(bounds.lower)):
        n_picks = 0
        for line in range(count):
            picks[np.uintp(n_picks)] = line
            n_picks += bounds.lower[group, np.uintp(records[line].row)] <= records[line].upper
        n_scores += n_picks * sieve.group_size
        if sieve.group_size == 1:
            for line in picks[:n_picks]:
                score = score_slot(sieve, batch.staged, line, group)[0]
                _consider(sieve, bounds, records[line], group, (score, group, INFINITY))
            continue
        for done in range(0, n_picks, TILE_ROWS):
            # Past ``n_picks`` lie stale picks, whose sums go unread.
            score_group(sieve, batch.staged, picks[done:], group, batch.sums)
            for i in range(min(TILE_ROWS, n_picks - done)):
                record = records[picks[done + i]]
                found = two_best(sieve, batch.sums, i, group, record.size)
                _consider(sieve, bounds, record, group, found)
    return n_scores


@inline
def _begin(sieve: Sieve, bounds: Bounds, batch: Batch, line: int) -> None:
    """Start from the row's own centre, which tightens its upper bound."""
    record = batch.records[line]
    record.slot = sieve.center_slots[bounds.labels[record.row]]
    record.group = np.uint32(record.slot) // np.uint32(sieve.group_size)
    record.score, record.size = score_slot(sieve, batch.staged, line, record.slot)
    record.score_doubt, record.distance_doubt = doubt(sieve, record.size)
    if not is_in_range(sieve, record.size):
        batch.staged[line] = 0
        record.score = record.size = record.score_doubt = 0
        record.distance_doubt = 1e38
    record.upper = upper_limit(sieve, record.score, _doubts(record))


@inline
def _consider(sieve: Sieve, bounds: Bounds, record: Any, group: int, found: Any) -> None:
    """Take in a group's lowest score, the slot that has it, and the next lowest."""
    score, slot, next_score = found
    wins = score < record.score or slot == record.slot
    others = next_score if wins else score
    bounds.lower[group, np.uintp(record.row)] = lower_limit(sieve, others, _doubts(record))
    if wins and slot != record.slot:
        _demote(sieve, bounds, record)
        record.slot, record.group, record.score = slot, group, score
        record.upper = upper_limit(sieve, score, _doubts(record))


@inline
def _demote(sieve: Sieve, bounds: Bounds, record: Any) -> None:
    """The best so far has lost, so its group's lower bound must now cover it."""
    limit = lower_limit(sieve, record.score, _doubts(record))
    bounds.lower[record.group, record.row] = min(bounds.lower[record.group, record.row], limit)


@inline
def _is_close(bounds: Bounds, record: Any) -> bool:
    close = False
    for group in range(len(bounds.lower)):
        close |= bounds.lower[group, np.uintp(record.row)] <= record.upper
    return close


@subroutine
def _settle(
    rows: np.ndarray,
    scales: np.ndarray,
    centers: np.ndarray,
    sieve: Sieve,
    bounds: Bounds,
    batch: Batch,
    line: int,
) -> None:
    """Let the reference choose among the centres that the filter cannot tell apart."""
    record = batch.records[line]
    row, scale = record.row, factor(scales, record.row)
    nearest, shortest = len(centers), np.inf
    for group in range(len(bounds.lower)):
        if bounds.lower[group, row] > record.upper and group != record.group:
            continue
        for slot in range(group * sieve.group_size, (group + 1) * sieve.group_size):
            center, score = sieve.slot_centers[slot], score_slot(sieve, batch.staged, line, slot)[0]
            if center >= 0 and lower_limit(sieve, score, _doubts(record)) <= record.upper:
                distance = reference(rows, row, scale, centers, center, _power(sieve))
                if distance < shortest or (distance == shortest and center < nearest):
                    nearest, shortest = center, distance
    if nearest != bounds.labels[row]:
        _demote(sieve, bounds, record)
        bounds.labels[row] = nearest


@inline
def _doubts(record: Any) -> Any:
    return record.score_doubt, record.distance_doubt


@inline
def _power(sieve: Sieve) -> int:
    return 1 if sieve.term == MAGNITUDES else 2

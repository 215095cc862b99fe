"""The three passes that add a centre, as the rounds of a relay.

Together they give the very rows of ``core.seeding.add_greedily``. A *tick* counts passes, so that
``tick // 3`` is the centre that it adds and ``tick % 3`` says which pass it is.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.costs import LEAST_LARGEST_COST
from gpukmeans.backends.cpu import relay
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.seeding.draws import STRETCH, total_stretches, walk
from gpukmeans.backends.cpu.seeding.prices import Pricing, farthest_within, price
from gpukmeans.backends.cpu.seeding.trials import (
    BLOCK,
    Trial,
    at_most,
    measure,
    settled,
    show_candidates,
)
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.columns import factors_at
from gpukmeans.backends.cpu.simd.picks import first_bits, list_bits, pad
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    keep_rolled,
    lanes_less,
    lanes_of,
    load,
    lowest_bit,
    maximum,
    store,
)

TOTAL, TRY, LOWER = range(3)


class Record(NamedTuple):
    """What the threads share."""

    pricing: Pricing
    weights: np.ndarray
    first_held: int
    units_in_largest: float
    costs: np.ndarray
    units_per_cost: np.ndarray
    """Of shape (1,), as is ``choice``."""
    choice: np.ndarray
    totals: np.ndarray
    """Of each stretch of costs."""
    peaks: np.ndarray
    """The bits of each chunk's largest cost, at the chunk's first stretch."""
    drawn: np.ndarray
    gains: np.ndarray
    gainers: np.ndarray
    """For each candidate, a bit for each row whose cost it may lower."""
    distances: np.ndarray
    """The first half of each of those rows' distances, or empty if they are to be taken again."""


class Desk(NamedTuple):
    """One thread's working space."""

    space: Any
    picks: np.ndarray
    reaches: np.ndarray
    """For each row of a block, how near a candidate must measure to have a chance."""
    gains: np.ndarray


@kernel
def run_passes(
    trial: Trial,
    record: Record,
    desk: Desk,
    ticks: tuple[int, int],
    fractions: np.ndarray,
    added: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Make the passes from one tick up to another, or as many as the relay has rounds."""
    work = 0.0
    while True:
        start, stop = relay.claim(shared, work)
        if start < 0:
            return
        tick = ticks[0] + shared[relay.ROUND] - 1
        if tick % 3 == TOTAL:
            total_stretches(record.costs, record.units_per_cost[0], start, stop, record.totals)
        else:
            _price_rows(trial, record, desk, start, stop, tick % 3 == TRY)
        work += (stop - start) * trial.candidates.size
        if relay.ends_round(shared):
            if shared[relay.ROUND]:
                _conclude(trial, record, tick, fractions, added)
            if not shared[relay.ROUND] or tick % 3 == TOTAL:
                show_candidates(trial)
            relay.go_on(shared, tick + 1 < ticks[1] and not relay.is_deserted(shared))


@inline
def _price_rows(
    trial: Trial, record: Record, desk: Desk, start: int, stop: int, trying: bool
) -> None:
    """Total each candidate's gain, or else lower the costs by the chosen one."""
    choice, count = record.choice[0], 0
    first, last = (0, len(trial.candidates)) if trying else (choice, choice + 1)
    for row in range(start, stop, BLOCK):
        bits = -1 if trying else record.gainers[choice, row // BLOCK]
        count = list_bits(bits, row, stop, desk.picks, count)
    pad(desk.picks, count)
    if record.distances.size and not trying:
        for row in desk.picks[:count]:
            kept = np.int64(np.int64(record.distances[choice, row]) << 32).view(np.float64)
            record.costs[row] = _cost_with(record, row, kept)
    else:
        for done in range(0, count, BLOCK):
            _price_block(trial, record, desk, desk.picks[done:count], first, last, trying)
    for c in range(first, last):
        relay.add_atomically(record.gains, c, desk.gains[c])
        desk.gains[c] = 0
    if not trying and start < stop:
        record.peaks[start // STRETCH] = _largest(record.costs.view(np.int64), start, stop)


@inline
def _price_block(
    trial: Trial, record: Record, desk: Desk, picks: np.ndarray, first: int, last: int, trying: bool
) -> None:
    """The first block of some picks, for candidates ``first:last``."""
    measure(trial, desk.space, picks, first, last)
    for i in range(0, min(len(picks), BLOCK), DOUBLES):
        present = factors_at(record.costs, picks, i)
        if record.weights.size:
            present = maximum(present / factors_at(record.weights, picks, i), 0.0)
        store(desk.reaches, i, at_most(trial, farthest_within(record.pricing, present)))
    for c in range(first, last):
        distances, gain = desk.space.distances[c], 0
        bits = _within(distances, desk.reaches) & first_bits(len(picks))
        if trying:
            record.gainers[c, picks[0] // BLOCK] = bits
        while bits:
            lane, bits = np.uintp(lowest_bit(bits)), bits & bits - 1
            row, distance = np.uintp(picks[lane]), np.float64(distances[lane])
            known = settled(trial, distance, picks[lane], c)
            cost = _cost_with(record, picks[lane], known)
            if not trying:
                record.costs[row] = cost
                continue
            gain += int((record.costs[row] - cost) * record.units_per_cost[0])
            if record.distances.size:
                record.distances[np.uintp(c), row] = np.float64(known).view(np.int64) >> 32
        desk.gains[c] += gain


@inline
def _cost_with(record: Record, row: int, distance: Any) -> float:
    """A row's cost once there is a centre at this distance."""
    cost = price(record.pricing, distance) * factor(record.weights, row)
    return min(cost, record.costs[np.uintp(row)])


@inline
def _within(distances: np.ndarray, reaches: np.ndarray) -> int:
    beyond = 0
    for i in range(0, BLOCK, lanes_of(load(reaches, 0))):
        beyond |= lanes_less(load(reaches, i), load(distances, i)) << i
    return ~beyond


@inline
def _largest(bits: np.ndarray, start: int, stop: int) -> int:
    """Costs sort as their bits do, and integers let the loop use vectors."""
    largest = 0
    for row in range(start, stop):
        largest = max(largest, bits[np.uintp(row)])
    return largest


@inline
def _conclude(
    trial: Trial, record: Record, tick: int, fractions: np.ndarray, added: np.ndarray
) -> None:
    totals, peaks, gains = record.totals, record.peaks, record.gains
    if tick % 3 == TOTAL:
        units = record.units_per_cost[0]
        walk(record.costs, units, fractions[tick // 3], record.first_held, totals, record.drawn)
        for c, row in enumerate(record.drawn):
            gains[c] = 0
            for j in range(trial.rows.shape[1]):
                keep_rolled()
                trial.candidates[c, j] = cell(trial.rows, row, j) * factor(trial.scales, row)
    elif tick % 3 == TRY:
        best = 0
        for c in range(len(gains)):
            best = c if gains[c] > gains[best] else best
        record.choice[0], added[tick // 3] = best, record.drawn[best]
    else:
        largest = np.int64(_largest(peaks, 0, len(peaks))).view(np.float64)
        record.units_per_cost[0] = record.units_in_largest / max(largest, LEAST_LARGEST_COST)

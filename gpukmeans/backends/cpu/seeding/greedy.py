"""Greedy k-means++ in one kernel, which adds the very rows of ``core.seeding.add_greedily``.

A centre takes three passes over the rows, each a round of a work queue:

* ``TOTAL`` totals the costs, and then draws the candidates.
* ``TRY`` totals how far each candidate would lower the costs, its *gain*, and then picks the best.
* ``LOWER`` lowers the costs by that one.

Passes are numbered on from centre to centre, so ``pass_index // 3`` is the centre that a pass adds,
and ``pass_index % 3`` says which of the three it is.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.costs import LEAST_LARGEST_COST
from gpukmeans.backends.cpu import work_queue
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.seeding.candidates import (
    BLOCK,
    Candidates,
    at_most,
    measure,
    pack_candidates,
    rechecked,
)
from gpukmeans.backends.cpu.seeding.conversion import cost_of, distance_limit
from gpukmeans.backends.cpu.seeding.draws import SEGMENT, total_segments, walk
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.columns import factors_at
from gpukmeans.backends.cpu.simd.indices import append_set_bits, low_bits, pad_indices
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


class State(NamedTuple):
    """What the threads share. Costs are totalled in whole units, as in ``ArrayCosts``."""

    conversion: int
    weights: np.ndarray
    first_held: int
    """The first row of positive weight."""
    units_in_largest: float
    costs: np.ndarray
    """Shape (n,)."""
    units_per_cost: np.ndarray
    """Shape (1,), so that a kernel can change it."""
    choice: np.ndarray
    """Shape (1,): the best candidate."""
    totals: np.ndarray
    """Shape (segments,): the total cost of each segment of rows."""
    maxima: np.ndarray
    """Shape (segments,): the bits of each chunk's largest cost, at the chunk's first segment."""
    drawn: np.ndarray
    """Shape (candidates,), as is ``gains``: the row of each candidate."""
    gains: np.ndarray
    may_lower: np.ndarray
    """Shape (candidates, n / 64): a bit for each row whose cost the candidate may lower."""
    distances: np.ndarray
    """Shape (candidates, n): the top 32 bits of those rows' distances, or empty to redo them."""


class Scratch(NamedTuple):
    """One thread's scratch space."""

    buffers: Any
    """From ``new_buffers``."""
    indices: np.ndarray
    """Shape (chunk,): the rows to measure."""
    thresholds: np.ndarray
    """Shape (BLOCK,): for each row, the distance beyond which a candidate cannot lower its cost."""
    gains: np.ndarray
    """Shape (candidates,): the gains within the current chunk."""


@kernel
def run_passes(
    candidates: Candidates,
    state: State,
    scratch: Scratch,
    passes: tuple[int, int],
    fractions: np.ndarray,
    added: np.ndarray,
    queue: np.ndarray,
) -> None:
    """One thread's part in passes ``passes[0]`` up to ``passes[1]``, or fewer if the queue stops.

    ``fractions`` (centres, candidates) holds the random numbers for the draws, and ``added``
    (centres,) gets the row of each new centre. ``queue[ROUND]`` ends as the number of passes made.
    """
    work = 0.0
    while True:
        start, stop = work_queue.claim(queue, work)
        if start < 0:
            return
        pass_index = passes[0] + queue[work_queue.ROUND] - 1
        if pass_index % 3 == TOTAL:
            total_segments(state.costs, state.units_per_cost[0], start, stop, state.totals)
        else:
            _cost_rows(candidates, state, scratch, start, stop, pass_index % 3 == TRY)
        work += (stop - start) * candidates.centers.size
        if work_queue.finish_chunk(queue):
            if queue[work_queue.ROUND]:
                _end_pass(candidates, state, pass_index, fractions, added)
            if not queue[work_queue.ROUND] or pass_index % 3 == TOTAL:
                pack_candidates(candidates)
            goes_on = pass_index + 1 < passes[1] and not work_queue.should_stop(queue)
            work_queue.end_round(queue, goes_on)


@inline
def _cost_rows(
    candidates: Candidates, state: State, scratch: Scratch, start: int, stop: int, trying: bool
) -> None:
    """Total each candidate's gain, or else lower the costs by the chosen one."""
    choice, count = state.choice[0], 0
    first, last = (0, len(candidates.centers)) if trying else (choice, choice + 1)
    for row in range(start, stop, BLOCK):
        bits = -1 if trying else state.may_lower[choice, row // BLOCK]
        count = append_set_bits(bits, row, stop, scratch.indices, count)
    pad_indices(scratch.indices, count)
    if state.distances.size and not trying:
        for row in scratch.indices[:count]:
            kept = np.int64(np.int64(state.distances[choice, row]) << 32).view(np.float64)
            state.costs[row] = _cost_with(state, row, kept)
    else:
        for done in range(0, count, BLOCK):
            _cost_block(
                candidates, state, scratch, scratch.indices[done:count], first, last, trying
            )
    for c in range(first, last):
        work_queue.add_atomically(state.gains, c, scratch.gains[c])
        scratch.gains[c] = 0
    if not trying and start < stop:
        state.maxima[start // SEGMENT] = _largest(state.costs.view(np.int64), start, stop)


@inline
def _cost_block(
    candidates: Candidates,
    state: State,
    scratch: Scratch,
    indices: np.ndarray,
    first: int,
    last: int,
    trying: bool,
) -> None:
    """As ``_cost_rows``, for the rows ``indices[:BLOCK]`` and the candidates ``first:last``."""
    measure(candidates, scratch.buffers, indices, first, last)
    for i in range(0, min(len(indices), BLOCK), DOUBLES):
        present = factors_at(state.costs, indices, i)
        if state.weights.size:
            present = maximum(present / factors_at(state.weights, indices, i), 0.0)
        limit = distance_limit(state.conversion, present)
        store(scratch.thresholds, i, at_most(candidates, limit))
    for c in range(first, last):
        distances, gain = scratch.buffers.distances[c], 0
        bits = _within(distances, scratch.thresholds) & low_bits(len(indices))
        if trying:
            state.may_lower[c, indices[0] // BLOCK] = bits
        while bits:
            lane, bits = np.uintp(lowest_bit(bits)), bits & bits - 1
            row, distance = np.uintp(indices[lane]), np.float64(distances[lane])
            known = rechecked(candidates, distance, indices[lane], c)
            cost = _cost_with(state, indices[lane], known)
            if not trying:
                state.costs[row] = cost
                continue
            gain += int((state.costs[row] - cost) * state.units_per_cost[0])
            if state.distances.size:
                state.distances[np.uintp(c), row] = np.float64(known).view(np.int64) >> 32
        scratch.gains[c] += gain


@inline
def _cost_with(state: State, row: int, distance: Any) -> float:
    """A row's cost once there is a centre at this distance."""
    cost = cost_of(state.conversion, distance) * factor(state.weights, row)
    return min(cost, state.costs[np.uintp(row)])


@inline
def _within(distances: np.ndarray, thresholds: np.ndarray) -> int:
    """A bit for each row of a block whose distance is not beyond its threshold."""
    beyond = 0
    for i in range(0, BLOCK, lanes_of(load(thresholds, 0))):
        beyond |= lanes_less(load(thresholds, i), load(distances, i)) << i
    return ~beyond


@inline
def _largest(bits: np.ndarray, start: int, stop: int) -> int:
    """Costs sort as their bits do, and integers let the loop use vectors."""
    largest = 0
    for row in range(start, stop):
        largest = max(largest, bits[np.uintp(row)])
    return largest


@inline
def _end_pass(
    candidates: Candidates, state: State, pass_index: int, fractions: np.ndarray, added: np.ndarray
) -> None:
    """The serial work after a pass: draw the candidates, pick the best, or rescale the units."""
    totals, maxima, gains = state.totals, state.maxima, state.gains
    if pass_index % 3 == TOTAL:
        units = state.units_per_cost[0]
        walk(state.costs, units, fractions[pass_index // 3], state.first_held, totals, state.drawn)
        for c, row in enumerate(state.drawn):
            gains[c] = 0
            for j in range(candidates.rows.shape[1]):
                keep_rolled()
                x = cell(candidates.rows, row, j)
                candidates.centers[c, j] = x * factor(candidates.scales, row)
    elif pass_index % 3 == TRY:
        best = 0
        for c in range(len(gains)):
            best = c if gains[c] > gains[best] else best
        state.choice[0], added[pass_index // 3] = best, state.drawn[best]
    else:
        largest = np.int64(_largest(maxima, 0, len(maxima))).view(np.float64)
        state.units_per_cost[0] = state.units_in_largest / max(largest, LEAST_LARGEST_COST)

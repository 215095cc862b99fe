"""Greedy k-means++ in one kernel, which adds the very rows of ``core.seeding.add_greedily``.

A centre takes three passes over the rows, each a round of a work queue:

* ``TOTAL`` totals the costs, and then draws the candidates.
* ``TRY`` totals how far each candidate would lower the costs, its *gain*, and then picks the best.
* ``LOWER`` lowers the costs by that one.

Passes are numbered on from centre to centre, so ``pass_index // 3`` is the centre that a pass adds,
and ``pass_index % 3`` says which of the three it is.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.array.costs import LEAST_LARGEST_COST
from gpukmeans.backends.cpu import work_queue
from gpukmeans.backends.cpu.jit import by_type, inline, kernel
from gpukmeans.backends.cpu.seeding import exhaustive, pruned
from gpukmeans.backends.cpu.seeding.candidates import (
    Candidates,
    pack_candidates,
)
from gpukmeans.backends.cpu.seeding.draws import SEGMENT, total_segments, walk
from gpukmeans.backends.cpu.seeding.state import State
from gpukmeans.backends.cpu.simd.cells import cell, factor, view_as
from gpukmeans.backends.cpu.simd.vectors import (
    keep_rolled,
)

TOTAL, TRY, LOWER = range(3)


_cost_rows = by_type(
    lambda candidates, state, scratch, *_: (
        pruned.cost_rows if scratch.instance_class is pruned.Scratch else exhaustive.cost_rows
    )
)


@kernel
def run_passes(
    candidates: Candidates,
    state: State,
    scratch: Any,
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
        if pass_index % 3 == LOWER and start < stop:
            state.maxima[start // SEGMENT] = _largest(view_as(state.costs, np.int64), start, stop)
        work += (stop - start) * candidates.centers.size
        if work_queue.finish_chunk(queue):
            if queue[work_queue.ROUND]:
                _end_pass(candidates, state, pass_index, fractions, added)
            if not queue[work_queue.ROUND] or pass_index % 3 == TOTAL:
                pack_candidates(candidates)
            goes_on = pass_index + 1 < passes[1] and not work_queue.should_stop(queue)
            work_queue.end_round(queue, goes_on)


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

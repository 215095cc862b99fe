"""Trying candidates by measuring every row against each of them, with a fast sum."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.conversion import distance_limit
from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.seeding.candidates import (
    Candidates,
    at_most,
    measure,
    new_buffers,
    rechecked,
)
from gpukmeans.backends.cpu.seeding.state import BLOCK, State, cost_with
from gpukmeans.backends.cpu.simd.columns import factors_at
from gpukmeans.backends.cpu.simd.indices import append_set_bits, low_bits, pad_indices
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    lanes_less,
    lanes_of,
    load,
    lowest_bit,
    maximum,
    store,
)
from gpukmeans.backends.cpu.work_queue import add_atomically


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


def new_scratch(candidates: Candidates, chunk: int) -> Scratch:
    buffers, gains = new_buffers(candidates), np.zeros(len(candidates.centers), np.int64)
    return Scratch(buffers, np.empty(chunk, np.intp), np.zeros_like(buffers.distances[0]), gains)


def cost_rows(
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
            state.costs[row] = cost_with(state, row, kept)
    else:
        for done in range(0, count, BLOCK):
            _cost_block(
                candidates, state, scratch, scratch.indices[done:count], first, last, trying
            )
    for c in range(first, last):
        add_atomically(state.gains, c, scratch.gains[c])
        scratch.gains[c] = 0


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
    """As ``cost_rows``, for the rows ``indices[:BLOCK]`` and the candidates ``first:last``."""
    measure(candidates, scratch.buffers, indices, first, last)
    for i in range(0, min(len(indices), BLOCK), DOUBLES):
        present = factors_at(state.costs, indices, i)
        if state.weights.size:
            present = maximum(present / factors_at(state.weights, indices, i), 0.0)
        limit = distance_limit(state.conversion, present, state.weights.size > 0)
        store(scratch.thresholds, i, at_most(candidates, state, limit))
    for c in range(first, last):
        distances, gain = scratch.buffers.distances[c], 0
        bits = _within(distances, scratch.thresholds) & low_bits(len(indices))
        if trying:
            state.may_lower[c, indices[0] // BLOCK] = bits
        while bits:
            lane, bits = np.uintp(lowest_bit(bits)), bits & bits - 1
            row, distance = np.uintp(indices[lane]), np.float64(distances[lane])
            known = rechecked(candidates, state, distance, indices[lane], c)
            cost = cost_with(state, indices[lane], known)
            if not trying:
                state.costs[row] = cost
                continue
            gain += int((state.costs[row] - cost) * state.units_per_cost[0])
            if state.distances.size:
                state.distances[np.uintp(c), row] = np.float64(known).view(np.int64) >> 32
        scratch.gains[c] += gain


@inline
def _within(distances: np.ndarray, thresholds: np.ndarray) -> int:
    """A bit for each row of a block whose distance is not beyond its threshold."""
    beyond = 0
    for i in range(0, BLOCK, lanes_of(load(thresholds, 0))):
        beyond |= lanes_less(load(thresholds, i), load(distances, i)) << i
    return ~beyond

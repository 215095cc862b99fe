"""Trying candidates on rows of a few columns, where most of the distances are pruned.

Such rows take longer to turn into vectors than to measure. So a float32 copy is kept ready, which
proves for most rows that a candidate cannot lower their cost. The reference measures the rest.

The copy is taken about an origin amid the rows. Rounding it moves the length |x - c| by at most
2^-24 (|x| + |c|), which is no more than 2^-24 (2 |c| + |x - c|). So, in L1 or squared L2, a float32
distance is at most ``_GROWTH`` times the reference, plus the distance from 0 to ``_SLACK`` times c.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.conversion import distance_limit
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.reference import term
from gpukmeans.backends.cpu.seeding.candidates import Candidates
from gpukmeans.backends.cpu.seeding.state import BLOCK, State, cost_with
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.columns import factors_at, one_column
from gpukmeans.backends.cpu.simd.indices import append_set_bits, pad_indices
from gpukmeans.backends.cpu.simd.vectors import (
    DOUBLES,
    add_fused_square,
    add_magnitude,
    keep_rolled,
    lanes_less,
    load,
    maximum,
    splat,
    store,
)
from gpukmeans.backends.cpu.storage import KernelData
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.work_queue import add_atomically
from gpukmeans.backends.threads import for_each

_MOST_COLUMNS = 4
_SAMPLE_ROWS = 15
_GROWTH, _SLACK, _UNDERFLOW = 1 + 2.0**-8, 2.0**-17, 2.0**-120


class Copy(NamedTuple):
    origin: np.ndarray
    """Shape (d,), float64."""
    blocks: np.ndarray
    """Shape (n // BLOCK, d, BLOCK), float32: scaled rows less the origin, one in each column."""


class Scratch(NamedTuple):
    """One thread's scratch space, beside the copy that all of them share."""

    copy: Copy
    centers: np.ndarray
    """Shape (candidates, d), float32: the candidates less the origin."""
    thresholds: np.ndarray
    """Shape (BLOCK,), float32: the distance beyond which a candidate cannot lower a row's cost."""
    indices: np.ndarray
    """Shape (chunk,): the rows to measure."""
    distances: np.ndarray
    """Shape (chunk,): their reference distances to one candidate."""


def suits(points: ArrayPasses) -> bool:
    """Whether the rows are narrow, and of a size whose squares float32 can hold."""
    return points.shape[1] <= _MOST_COLUMNS and 2.0**-40 < points.extent.largest < 2.0**60


def new_copy(points: ArrayPasses, data: KernelData) -> Copy:
    n_rows, n_columns = points.shape
    sample = points.take(slice(0, None, -(-n_rows // _SAMPLE_ROWS)))
    origin = np.sort(sample, axis=0)[len(sample) // 2].copy()  # A strided one would compile anew.
    copy = Copy(origin, aligned((n_rows // BLOCK, n_columns, BLOCK), np.float32))
    parts = row_ranges(len(copy.blocks), 10 * BLOCK * n_columns) if len(copy.blocks) else ()
    for_each(lambda part: _fill(*data[:2], part.start, part.stop, *copy), parts)
    return copy


@kernel
def _fill(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    origin: np.ndarray,
    blocks: np.ndarray,
) -> None:
    """Write ``blocks[start:stop]`` of a ``Copy`` of ``rows`` (n, d)."""
    for block in range(start, stop):
        for j in range(len(origin)):
            for i in range(BLOCK):
                keep_rolled()
                row = block * BLOCK + i
                blocks[block, j, i] = cell(rows, row, j) * factor(scales, row) - origin[j]


def new_scratch(copy: Copy, candidates: Candidates, chunk: int) -> Scratch:
    centers = np.empty(candidates.centers.shape, np.float32)
    return Scratch(
        copy, centers, aligned((BLOCK,), np.float32), np.empty(chunk, np.intp), np.empty(chunk)
    )


def cost_rows(
    candidates: Candidates, state: State, scratch: Scratch, start: int, stop: int, trying: bool
) -> None:
    """Total each candidate's gain, or else lower the costs by the chosen one."""
    choice = state.choice[0]
    if trying:
        _prune(candidates, state, scratch, start, stop)
    for c in range(0 if trying else choice, len(candidates.centers) if trying else choice + 1):
        count = gain = 0
        for first in range(start, stop, BLOCK):
            bits = state.may_lower[c, np.uintp(first // BLOCK)]
            count = append_set_bits(bits, first, stop, scratch.indices, count)
        _measure(candidates, scratch, c, count)
        for i, row in enumerate(scratch.indices[:count]):
            cost = cost_with(state, row, scratch.distances[i])
            if trying:
                gain += int((state.costs[np.uintp(row)] - cost) * state.units_per_cost[0])
            else:
                state.costs[np.uintp(row)] = cost
        add_atomically(state.gains, c, gain)


@inline
def _measure(candidates: Candidates, scratch: Scratch, c: int, count: int) -> None:
    """Fill ``scratch.distances`` for the rows ``scratch.indices[:count]`` and candidate c."""
    rows, indices = candidates.rows, scratch.indices
    pad_indices(indices, count)
    for i in range(0, count, DOUBLES):
        scales, sums = factors_at(candidates.scales, indices, i), splat(0.0)
        for j in range(rows.shape[1]):
            keep_rolled()
            x = one_column(rows, indices, i, j, 0.0) * scales
            sums = sums + term(x - cell(candidates.centers, c, j), candidates.is_l2)
        store(scratch.distances, i, sums)


@inline
def _prune(candidates: Candidates, state: State, scratch: Scratch, start: int, stop: int) -> None:
    """Fill ``state.may_lower`` for rows ``start:stop``. A last, short block is not pruned."""
    slack, weighted = _pack_candidates(candidates, scratch), state.weights.size > 0
    for block in range(start // BLOCK, stop // BLOCK):
        for i in range(0, BLOCK, DOUBLES):
            present = load(state.costs, block * BLOCK + i)
            if weighted:
                present = maximum(present / load(state.weights, block * BLOCK + i), 0.0)
            limit = distance_limit(state.conversion, present, weighted)
            store(scratch.thresholds, i, limit * _GROWTH + slack)
        for c in range(len(scratch.centers)):
            state.may_lower[c, np.uintp(block)] = _within(candidates.is_l2, scratch, block, c)
    if stop % BLOCK:
        for c in range(len(scratch.centers)):
            keep_rolled()
            state.may_lower[c, stop // BLOCK] = -1


@inline
def _pack_candidates(candidates: Candidates, scratch: Scratch) -> float:
    """Fill ``scratch.centers``. Returns a slack that serves for all of them."""
    slack = _UNDERFLOW
    for c in range(len(scratch.centers)):
        for j, origin in enumerate(scratch.copy.origin):
            keep_rolled()
            scratch.centers[c, j] = offset = candidates.centers[c, j] - origin
            slack += term(_SLACK * offset, candidates.is_l2)
    return slack


@inline
def _within(is_l2: bool, scratch: Scratch, block: int, candidate: int) -> int:
    """A bit for each row of a block whose distance to a candidate is not beyond its threshold."""
    blocks, thresholds = scratch.copy.blocks, scratch.thresholds
    a = b = c = d = splat(np.float32(0))
    for j in range(blocks.shape[1]):
        keep_rolled()
        first, x = (block * blocks.shape[1] + j) * BLOCK, cell(scratch.centers, candidate, j)
        a = _add_term(is_l2, a, load(blocks, first), x)
        b = _add_term(is_l2, b, load(blocks, first + 16), x)
        c = _add_term(is_l2, c, load(blocks, first + 32), x)
        d = _add_term(is_l2, d, load(blocks, first + 48), x)
    beyond = 0
    for i, distances in enumerate((a, b, c, d)):
        beyond |= lanes_less(load(thresholds, 16 * i), distances) << 16 * i
    return ~beyond


@inline
def _add_term(is_l2: bool, sums: Any, a: Any, b: Any) -> Any:
    return add_fused_square(sums, a, b) if is_l2 else add_magnitude(sums, a, b)

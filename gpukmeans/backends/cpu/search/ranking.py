"""Each row's n nearest centres: the filter of ``lanes`` lists them, and the reference measures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.reference import own_distances
from gpukmeans.backends.cpu.search import lanes
from gpukmeans.backends.cpu.search.filters import place, score_lanes, stage_lanes
from gpukmeans.backends.cpu.search.floats import move_columns
from gpukmeans.backends.cpu.search.plan import new_sieve, plan_for_lanes
from gpukmeans.backends.cpu.search.sieve import (
    INFINITY,
    LANES,
    ZERO,
    Sieve,
    lower_limit,
    upper_limit,
)
from gpukmeans.backends.cpu.simd.fetching import prefetch_block
from gpukmeans.backends.cpu.simd.vectors import (
    keep_rolled,
    lanes_less,
    load,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)
from gpukmeans.backends.cpu.storage import aligned, round_up
from gpukmeans.backends.threads import gather
from gpukmeans.core.arrays import slices

_BLOCK_CELLS = 1 << 17


def ranked(
    rows: np.ndarray,
    scales: np.ndarray,
    is_l2: bool,
    sample: Callable[[slice], np.ndarray],
    centers: np.ndarray,
    n: int,
) -> tuple[np.ndarray, np.ndarray]:
    """As ``Points.ranked``, and then the rows for which that may be wrong."""
    n_rows, n_columns = rows.shape
    plan = plan_for_lanes(n_columns, is_l2, len(centers))
    sieve, found = new_sieve(plan, rows, scales, is_l2, sample, centers), np.empty((n_rows, 2, n))
    _place_all(sieve, centers)

    def task(block: slice) -> np.ndarray:
        count = block.stop - block.start
        listed, leads = (
            np.empty((n, round_up(count, LANES)), np.int32),
            np.empty(count + LANES, np.float32),
        )
        ranks = aligned((n + 1, 2, LANES), np.float32)
        _list_best(
            rows, scales, block.start, count, sieve, lanes.new_scratch(sieve), ranks, listed, leads
        )
        distances = np.empty((n, count))
        for labels, out in zip(listed, distances, strict=True):
            own_distances(rows, scales, block.start, centers, labels, is_l2, out)
        found[block, 0], found[block, 1] = listed[:, :count].T, distances.T
        sure = (leads[:count] > 0) & (distances[:-1] < distances[1:]).all(axis=0)
        if scales.size:
            sure &= scales[block] > 0
        return block.start + np.flatnonzero(~sure)

    blocks = slices(n_rows, round_up(_BLOCK_CELLS // (n_columns + n) + 256, LANES))
    return found, np.concatenate(gather(task, blocks))


@kernel
def _place_all(sieve: Sieve, centers: np.ndarray) -> None:
    for center in range(len(centers)):
        place(sieve, centers, center)


@kernel
def _list_best(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    count: int,
    sieve: Sieve,
    scratch: lanes.Scratch,
    ranks: np.ndarray,
    listed: np.ndarray,
    leads: np.ndarray,
) -> None:
    """List each row's n best centres, and note by how much they surely lead the others."""
    picks, n, k = scratch.active, len(listed), len(sieve.center_slots)
    for first in range(0, count, LANES):
        for i in range(LANES):
            picks[i] = start + min(first + i, count - 1)
        prefetch_block(rows, start + first + LANES, LANES, 0, rows.shape[1])
        move_columns(sieve, rows, scales, picks[:LANES], scratch.columns)
        staged, base, doubts = stage_lanes(sieve, scratch.columns, 0, scratch.words)
        for rank in range(n + 1):
            store(ranks[rank], 0, splat(INFINITY))
            store(ranks[rank], LANES, splat(ZERO))
        for s in range(0, k, lanes.TILE):
            for i, scores in enumerate(score_lanes(sieve, staged, (s, s + 1, s + 2, s + 3))):
                if s + i < k and lanes_less(scores, load(ranks[n], 0)):
                    _insert(ranks, scores, splat(sieve.slot_numbers[s + i]))
        for rank in range(n):
            store(listed[rank], first, load(ranks[rank], LANES))
        upper = upper_limit(sieve.is_l2, load(ranks[n - 1], 0) + base, doubts)
        store(leads, first, lower_limit(sieve.is_l2, load(ranks[n], 0) + base, doubts) - upper)


@inline
def _insert(ranks: np.ndarray, scores: Any, slots: Any) -> None:
    """Each rank holds a vector of scores and one of slots. What a rank turns out moves down."""
    for at in range(0, ranks.size, 2 * LANES):
        keep_rolled()
        held, held_slots = load(ranks, at), load(ranks, at + LANES)
        store(ranks, at, minimum(scores, held))
        store(ranks, at + LANES, where_less(scores, held, slots, held_slots))
        scores, slots = maximum(held, scores), where_less(scores, held, held_slots, slots)

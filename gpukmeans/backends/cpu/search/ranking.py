"""Each row's n nearest centres. Hamerly's filter lists them, and the reference measures them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.reference import own_distances
from gpukmeans.backends.cpu.search import hamerly
from gpukmeans.backends.cpu.search.error_bounds import lower_bound, upper_bound
from gpukmeans.backends.cpu.search.filter import INFINITY, LANES, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_center, pack_lanes, score_lanes
from gpukmeans.backends.cpu.search.filter_float32 import transform_columns
from gpukmeans.backends.cpu.search.plan import new_filter, plan_for_hamerly
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.prefetching import prefetch_block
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
from gpukmeans.backends.cpu.storage import round_up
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
    """As ``Points.ranked``, and the indices of the ambiguous rows, which the caller must redo."""
    n_rows, n_columns = rows.shape
    plan = plan_for_hamerly(n_columns, is_l2, len(centers))
    filter_ = new_filter(plan, rows, scales, is_l2, sample, centers)
    found = np.empty((n_rows, 2, n))
    pack_centers(filter_, centers)

    def task(block: slice) -> np.ndarray:
        count = block.stop - block.start
        listed = np.empty((n, round_up(count, LANES)), np.int32)
        margins = np.empty(count + LANES, np.float32)
        ranks = aligned((n + 1, 2, LANES), np.float32)
        _list_best(
            rows,
            scales,
            block.start,
            count,
            filter_,
            hamerly.new_scratch(filter_),
            ranks,
            listed,
            margins,
        )
        distances = np.empty((n, count))
        for labels, out in zip(listed, distances, strict=True):
            own_distances(rows, scales, block.start, centers, labels, is_l2, out)
        found[block, 0], found[block, 1] = listed[:, :count].T, distances.T
        sure = (margins[:count] > 0) & (distances[:-1] < distances[1:]).all(axis=0)
        if scales.size:
            sure &= scales[block] > 0
        return block.start + np.flatnonzero(~sure)

    blocks = slices(n_rows, round_up(_BLOCK_CELLS // (n_columns + n) + 256, LANES))
    return found, np.concatenate(gather(task, blocks))


@kernel
def pack_centers(filter_: Filter, centers: np.ndarray) -> None:
    """Pack all of ``centers`` (k, d) into the filter."""
    for center in range(len(centers)):
        pack_center(filter_, centers, center)


@kernel
def _list_best(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    count: int,
    filter_: Filter,
    scratch: hamerly.Scratch,
    ranks: np.ndarray,
    listed: np.ndarray,
    margins: np.ndarray,
) -> None:
    """List the n best centres by the filter, for ``count`` rows from ``start`` on.

    ``listed`` (n, padded count) gets the centres, best first. Where ``margins`` (padded count,) is
    positive, no other centre can be as near as they are, though their order may be wrong. ``ranks``
    (n + 1, 2, LANES) is scratch space.
    """
    indices, n, k = scratch.active, len(listed), len(filter_.center_slots)
    for first in range(0, count, LANES):
        for i in range(LANES):
            indices[i] = start + min(first + i, count - 1)
        prefetch_block(rows, start + first + LANES, LANES, 0, rows.shape[1])
        transform_columns(filter_, rows, scales, indices[:LANES], scratch.columns)
        packed, base, error = pack_lanes(filter_, scratch.columns, 0, scratch.pairs)
        for rank in range(n + 1):
            store(ranks[rank], 0, splat(INFINITY))
            store(ranks[rank], LANES, splat(ZERO))
        for s in range(0, k, hamerly.TILE):
            for i, scores in enumerate(score_lanes(filter_, packed, (s, s + 1, s + 2, s + 3))):
                if s + i < k and lanes_less(scores, load(ranks[n], 0)):
                    _insert(ranks, scores, splat(filter_.slot_numbers[s + i]))
        for rank in range(n):
            store(listed[rank], first, load(ranks[rank], LANES))
        upper = upper_bound(filter_.is_l2, load(ranks[n - 1], 0) + base, error)
        store(margins, first, lower_bound(filter_.is_l2, load(ranks[n], 0) + base, error) - upper)


@inline
def _insert(ranks: np.ndarray, scores: Any, slots: Any) -> None:
    """Insertion sort in each lane. Each rank holds a vector of scores and a vector of slots."""
    for at in range(0, ranks.size, 2 * LANES):
        keep_rolled()
        held, held_slots = load(ranks, at), load(ranks, at + LANES)
        store(ranks, at, minimum(scores, held))
        store(ranks, at + LANES, where_less(scores, held, slots, held_slots))
        scores, slots = maximum(held, scores), where_less(scores, held, held_slots, slots)

"""``Points.shortlist``. Hamerly's filter rules centres out, and the reference measures the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.conversion import exact_cost
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.reference import reference
from gpukmeans.backends.cpu.search import hamerly
from gpukmeans.backends.cpu.search.error_bounds import lower_bound, upper_bound
from gpukmeans.backends.cpu.search.filter import ALL_LANES, EPSILON, INFINITY, LANES, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_lanes, score_lanes
from gpukmeans.backends.cpu.search.filter_float32 import transform_columns
from gpukmeans.backends.cpu.search.plan import new_filter, plan_for_hamerly
from gpukmeans.backends.cpu.search.ranking import pack_centers
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.simd.prefetching import prefetch_block
from gpukmeans.backends.cpu.simd.vectors import (
    lanes_less,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
    where_less,
)
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import gather
from gpukmeans.core.arcs import SHORTLIST, Arcs
from gpukmeans.core.metric import Conversion, Metric

_LONGEST_RANGE = 1 << 15
_DEAREST, _UNDERFLOW = 1e30, 1e-36
_RIGHT_ANGLE = ArrayPasses.RIGHT_ANGLE


class Question(NamedTuple):
    """The arguments of ``Points.shortlist``, with the prices also in the filter's units."""

    centers: np.ndarray
    prices: np.ndarray
    labels: np.ndarray
    margins: np.ndarray
    conversion: int
    is_squared: bool
    """Whether a cost goes as the square of the filter's length."""
    filter_prices: np.ndarray
    """Shape (slots,), in float32, and at most ``_DEAREST``."""
    filter_unit: float


class Scratch(NamedTuple):
    filter_: hamerly.Scratch
    lower: np.ndarray
    """Shape (slots, LANES): a lower bound on cost plus price, for each centre and row."""
    limits: np.ndarray
    """Shape (LANES,): the lower bound past which a centre is no candidate."""
    candidates: np.ndarray
    """Shape (LANES, k), of which each row has ``counts`` (LANES,)."""
    counts: np.ndarray
    costs: np.ndarray
    """Shape (k,): one row's costs."""
    cheapest: np.ndarray
    """Shape (SHORTLIST,): its lowest costs plus prices, in order."""


def shortlist(
    rows: np.ndarray,
    scales: np.ndarray,
    metric: Metric,
    sample: Callable[[slice], np.ndarray],
    centers: np.ndarray,
    prices: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
) -> Arcs:
    k, n_columns = centers.shape
    plan = plan_for_hamerly(n_columns, metric.is_l2, k)
    filter_ = new_filter(plan, rows, scales, metric.is_l2, sample, centers)
    pack_centers(filter_, centers)
    is_squared = metric.is_l2 and metric.cost is not Conversion.ROOT
    unit = filter_.scale ** (1 + is_squared) * (2 if metric.cost is Conversion.HALF else 1)
    scaled = np.full(len(filter_.slot_centers), _DEAREST, np.float32)
    scaled[:k] = np.minimum(prices, _DEAREST / unit) * unit
    question = Question(
        centers, prices, labels, margins, int(metric.cost), is_squared, scaled, unit
    )

    def task(part: slice) -> Arcs:
        room = (part.stop - part.start) * (SHORTLIST + 1)
        arcs = Arcs(np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room))
        scratch = Scratch(
            hamerly.new_scratch(filter_),
            aligned((len(filter_.slot_centers), LANES), np.float32),
            np.empty(LANES, np.float32),
            np.empty((LANES, k), np.int32),
            np.empty(LANES, np.intp),
            np.empty(k),
            np.empty(SHORTLIST),
        )
        count = _list_arcs(rows, scales, part.start, part.stop, filter_, question, scratch, arcs)
        return Arcs(*(values[:count].copy() for values in arcs))

    work = k * (n_columns + 16)
    return Arcs.joined(gather(task, row_ranges(len(rows), work, longest=_LONGEST_RANGE)))


@kernel
def _list_arcs(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    filter_: Filter,
    question: Question,
    scratch: Scratch,
    arcs: Arcs,
) -> int:
    """Write the arcs of ``rows[start:stop]``, and return how many there are."""
    indices, columns, count = scratch.filter_.active, scratch.filter_.columns, 0
    for first in range(start, stop, LANES):
        for lane in range(LANES):
            indices[lane] = min(first + lane, stop - 1)
        prefetch_block(rows, first + LANES, LANES, 0, rows.shape[1])
        transform_columns(filter_, rows, scales, indices[:LANES], columns)
        store(scratch.limits, 0, _bound_costs(filter_, question, scratch))
        for lane in range(LANES):
            label = question.labels[indices[lane]]
            limit = scratch.limits[lane] + question.margins[label] * question.filter_unit
            scratch.limits[lane] = _loosened(limit)
            # A row's own centre is always a candidate. So is each, if the row has no direction.
            scratch.lower[label, lane] = 0
            if not factor(scales, indices[lane]):
                scratch.lower[:, lane] = 0
        _find_candidates(scratch)
        for lane in range(min(LANES, stop - first)):
            if scratch.counts[lane] > 1:
                row = first + lane
                count += _list_row(rows, scales, row, lane, filter_, question, scratch, arcs, count)
    return count


@inline
def _bound_costs(filter_: Filter, question: Question, scratch: Scratch) -> Any:
    """Fill ``scratch.lower``. Returns an upper bound on each row's least cost plus price."""
    packed, base, error = pack_lanes(filter_, scratch.filter_.columns, 0, scratch.filter_.pairs)
    least, best_score, best_price = splat(INFINITY), splat(INFINITY), splat(ZERO)
    for tile in range(0, len(scratch.lower), hamerly.TILE):
        slots = tile, tile + 1, tile + 2, tile + 3
        for i, scores in enumerate(score_lanes(filter_, packed, slots)):
            length = lower_bound(filter_.is_l2, scores + base, error)
            price = question.filter_prices[np.uintp(tile + i)]
            lower = (length * length if question.is_squared else length) + price
            store(scratch.lower, (tile + i) * LANES, lower)
            best_score = where_less(lower, least, scores, best_score)
            best_price, least = where_less(lower, least, price, best_price), minimum(lower, least)
    length = upper_bound(filter_.is_l2, best_score + base, error)
    return (length * length if question.is_squared else length) + best_price


@inline
def _loosened(limit: float) -> float:
    """A limit in the filter's units, with room for float32's rounding and for clipped prices."""
    return limit * (1 + 16 * EPSILON) + _UNDERFLOW if limit < _DEAREST / 2 else np.inf


@inline
def _find_candidates(scratch: Scratch) -> None:
    limits, scratch.counts[:] = load(scratch.limits, 0), 0
    for center in range(len(scratch.costs)):
        lanes = lanes_less(limits, load(scratch.lower, center * LANES)) ^ ALL_LANES
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & lanes - 1
            scratch.candidates[lane, scratch.counts[lane]] = center
            scratch.counts[lane] += 1


@inline
def _list_row(
    rows: np.ndarray,
    scales: np.ndarray,
    row: int,
    lane: int,
    filter_: Filter,
    question: Question,
    scratch: Scratch,
    arcs: Arcs,
    at: int,
) -> int:
    """Write one row's arcs from place ``at`` on, and return how many there are."""
    candidates, costs = scratch.candidates[lane, : scratch.counts[lane]], scratch.costs
    cheapest, label, scale = scratch.cheapest, question.labels[row], factor(scales, row)
    cheapest[:] = cutoff = np.inf
    for center in candidates:
        costs[center], lower = np.inf, scratch.lower[center, lane]
        if lower <= _loosened(cutoff * question.filter_unit):
            distance = reference(rows, row, scale, question.centers, center, filter_.is_l2)
            costs[center] = exact_cost(question.conversion, distance if scale else _RIGHT_ANGLE)
            priced = costs[center] + question.prices[center]
            for rank in range(SHORTLIST):
                cheapest[rank], priced = min(cheapest[rank], priced), max(cheapest[rank], priced)
            cutoff = min(cheapest[0] + question.margins[label], cheapest[-1])

    count, ties_left = 0, SHORTLIST
    for priced in cheapest:
        ties_left -= priced < cutoff
    for center in candidates:
        priced = costs[center] + question.prices[center]
        ties_left -= priced == cutoff
        if priced < cutoff or (priced == cutoff and ties_left >= 0) or center == label:
            arcs.rows[at + count], arcs.clusters[at + count] = row, center
            arcs.costs[at + count], count = costs[center], count + 1
    return count if count > 1 else 0

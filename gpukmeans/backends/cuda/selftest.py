"""Before a kernel first runs on a card, it must give NumPy's answer on a tiny input.

Each test is one piece of code that runs on both kinds of ``Points``.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.stack import ArrayStack, for_each_stack, rows_of
from gpukmeans.backends.cuda.assigner import Plan
from gpukmeans.backends.cuda.driver import describe
from gpukmeans.backends.cuda.faults import wrong_answer
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.minibatch import stream_for
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.radix import Keys, Question
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.core.step import Rule, State, Tolerance, Update

_SHAPE = 45, 80

passed: set[Hashable] = set()
_lock = threading.RLock()


def require(points: ArrayPoints, test: Callable[..., list[Any]], *variant: Hashable) -> None:
    """Run a test on rows of like dtype, metric and weights, unless this card has passed it."""
    card, dtype = describe(points.rows.device.id), points.rows.dtype
    weighted = points.given_weights is not None
    key = card, test, dtype, points.metric, weighted, *variant
    with _lock:
        if key in passed:
            return
        passed.add(key)  # The test itself comes through here.
        try:
            cells, upload = _tiny_rows(dtype), points.xp.asarray
            weights = 1 + np.arange(_SHAPE[0]) / 7 if weighted else None
            on_card = type(points)(
                upload(cells), upload(weights) if weighted else None, points.metric
            )
            found = test(on_card, *variant)
            expected = test(ArrayPoints(cells, weights, points.metric), *variant)
            if not all(map(np.array_equal, map(to_host, found), expected)):
                raise wrong_answer(card, test.__name__.replace("_", " "))
        except BaseException:
            passed.discard(key)
            raise


def _tiny_rows(dtype: np.dtype) -> np.ndarray:
    cells = np.random.default_rng(0).uniform(0 if dtype.kind == "u" else -127, 127, _SHAPE)
    cells = (2 * cells if dtype.kind == "u" else cells).astype(dtype)
    if dtype == np.float32:
        cells[0, 0] = 1e-40  # It must not be flushed to zero.
    return cells


def _centers(points: ArrayPoints, k: int) -> Array:
    """Blends of rows. The last two differ from the first by too little for any filter."""
    rng, cells = np.random.default_rng(1), to_host(points.take(slice(None)))
    ends = cells[rng.integers(len(cells), size=(2, k))]
    centers = ends[0] + rng.random((k, 1)) * (ends[1] - ends[0])
    centers[-2:] = centers[0] = (cells[0] + cells[1] + cells[2]) / 3
    centers[-1] *= 1 + 1e-9
    return points.xp.asarray(centers)


def _labels_in_turn(points: ArrayPoints, k: int) -> Array:
    return points.xp.asarray(np.arange(_SHAPE[0], dtype=np.int32) % k)


def extent(points: ArrayPoints) -> list[Any]:
    found = points.measure()
    return [found.largest, found.smallest]


def rows(points: ArrayPoints) -> list[Any]:
    return [points.take(slice(None)), points.take(points.xp.asarray(np.arange(_SHAPE[0]) % 7))]


def own_distances(points: ArrayPoints) -> list[Any]:
    centers = points.xp.asarray(np.random.default_rng(1).random((3, _SHAPE[1])))
    return [points.own_distances(centers, _labels_in_turn(points, 3), points.metric)]


def distances(points: ArrayPoints) -> list[Any]:
    return [points.distances(slice(0, _SHAPE[0]), _centers(points, 18))]


def labels(points: Any, plan: Plan) -> list[Any]:
    """The second centres lie near the first, so that bounds settle some rows and not others."""
    first = to_host(_centers(points, 4 * plan.centers_per_word + 3))
    assign = points.nearest_labels
    if points.xp is not np:
        assign = points.new_assigner(len(first), plan).assign
    return [to_host(assign(points.xp.asarray(each))) for each in (first, first * 0.98)]


def float32_distances(points: ArrayPoints) -> list[Any]:
    return [points.map_distances(_centers(points, 18), InFloat32(points.metric.distance))]


def ranks(points: ArrayPoints, n: int) -> list[Any]:
    return [points.ranked(_centers(points, n + 18), n)]


def arcs(points: ArrayPoints) -> list[Any]:
    centers, labels = _centers(points, 18), to_host(_labels_in_turn(points, 18))
    cost = points.metric.cost(points.metric.between_all(*[to_host(centers)] * 2).mean())
    prices, margins = cost / 4 * np.random.default_rng(2).random((2, 18))
    return list(points.shortlist(centers, prices, labels, margins))


def variance(points: ArrayPoints) -> list[Any]:
    return [points.variance()]


def sums(points: ArrayPoints) -> list[Any]:
    points.sum_rows(_labels_in_turn(points, 2), 3)
    tally = points.sum_rows(_labels_in_turn(points, 3), 3)
    return [tally.sums, tally.weights]


def medians(points: ArrayPoints) -> list[Any]:
    points.medians(_labels_in_turn(points, 2), 3)
    return [points.medians(_labels_in_turn(points, 3), 3)]


def digits(points: ArrayPoints) -> list[Any]:
    keys = Keys.of(points.rows.dtype)
    prefixes = np.random.default_rng(2).integers(4, size=(2, 3, _SHAPE[1]), dtype=np.uint64)
    question = Question(keys, slice(0, _SHAPE[1]), 8 * keys.bits.itemsize - 7, 5, prefixes)
    return [points.count_digits(_labels_in_turn(points, 3), question)]


def batches(points: ArrayPoints) -> list[Any]:
    stream = stream_for(points)(to_host(points.take(slice(0, 3))), np.arange(3.0))
    return [stream.absorb(points, -1), stream.weights, stream.centers]


def stack(points: ArrayPoints) -> list[Any]:
    """Four problems of 11 rows, without the row whose subnormal would keep it out of a stack."""
    points, found = points.subset(slice(1, None)), np.zeros((2, 4, 3, _SHAPE[1]))

    def solve(places: list[int], stack: Any) -> None:
        seeds = to_host(stack.take(kmeans_plus_plus(stack, 3, np.random.default_rng(2))))
        centers = stack.xp.asarray(seeds.swapaxes(0, 1).copy())
        found[:, places] = to_host(centers), to_host(stack.partition(centers).tally().means()[0])

    if points.xp is np:
        for place in range(4):
            solve([place], ArrayStack(rows_of(points, [place], 11), 11))
    else:
        for_each_stack(points, 11, solve)
    return [found]


def steps(points: ArrayPoints, update: Update) -> list[Any]:
    state, rule = State.at(points.take(slice(0, 3))), Rule(update, Tolerance.of(1e-9), 3)
    for _ in range(rule.max_iter):
        state = points.advance(state, rule, 1)
    return list(state)


def seeds(points: ArrayPoints) -> list[Any]:
    costs, candidates = points.costs(), points.take(slice(0, 5))
    costs.add(candidates[:1])
    fractions = points.xp.asarray(np.random.default_rng(2).random((2, 1, 3)))
    return [costs.gains(candidates), *map(costs.grow, fractions), costs.costs]

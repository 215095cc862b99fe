"""Before a kernel first runs on a card, it must give NumPy's answer on a tiny input.

Each test is one piece of code that runs on both kinds of ``Points``.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda.assigner import Plan
from gpukmeans.backends.cuda.driver import describe
from gpukmeans.backends.cuda.faults import wrong_answer
from gpukmeans.core.arrays import Array, to_host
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
    centers = _centers(points, 4 * plan.centers_per_word + 3)
    if points.xp is np:
        return [points.nearest_labels(centers)]
    return [points.new_assigner(len(centers), plan).assign(centers)]


def sums(points: ArrayPoints) -> list[Any]:
    points.sum_rows(_labels_in_turn(points, 2), 3)
    tally = points.sum_rows(_labels_in_turn(points, 3), 3)
    return [tally.sums, tally.weights]


def medians(points: ArrayPoints) -> list[Any]:
    points.medians(_labels_in_turn(points, 2), 3)
    return [points.medians(_labels_in_turn(points, 3), 3)]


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

"""A search past local optima: add a few centres, then remove as many.

Restarts rarely put a centre in every one of many clusters. This moves centres instead, from where
they help least to where the cost is greatest. It follows Fritzke's "The breathing k-means
algorithm" (2020), but draws the new centres from the rows, so that a failed breath is worth
repeating.
"""

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.lloyd import Solution, lloyd
from gpukmeans.core.points import Points
from gpukmeans.core.seeding import add_greedily
from gpukmeans.core.step import Rule

_DEEPEST_BREATH = 5
_PATIENCE = 15
"""Breaths in a row that may fail before the search ends."""
_TRIALS = 16
_WORTHWHILE_GAIN = 1e-4


def refine(points: Points, best: Solution, rule: Rule, rng: np.random.Generator) -> Solution:
    k = len(best.centers)
    deepest = min(_DEEPEST_BREATH, k, points.shape[0] - k)
    failures = 0
    while k > 1 and deepest > 0 and failures < _PATIENCE and best.labelling.inertia > 0:
        progress.report("refining", failures, _PATIENCE)
        depth = deepest - failures % deepest
        with progress.muted():
            enlarged = lloyd(points, _breathe_in(points, best.centers, depth, rng), rule)
            found = lloyd(points, _breathe_out(points, enlarged.centers, depth), rule)
        gain = 1 - found.labelling.inertia / best.labelling.inertia
        failures = 0 if gain > _WORTHWHILE_GAIN else failures + 1
        if found.beats(best):
            best = found
    return best


def _breathe_in(points: Points, centers: Array, count: int, rng: np.random.Generator) -> Array:
    xp, costs = points.xp, points.costs()
    costs.add(centers)
    draws = xp.asarray(rng.random((count, _TRIALS)))
    return xp.concatenate([centers, *(add_greedily(points, costs, each) for each in draws)])


def _breathe_out(points: Points, centers: Array, count: int) -> Array:
    """Drop the centres that would be missed least."""
    order = to_host(points.partition(centers).utilities()).argsort(kind="stable").tolist()
    on_host = to_host(centers)
    dropped: list[int] = []
    spared: set[int] = set()
    while len(dropped) < count:
        center = next((each for each in order if each not in spared), order[0])
        order.remove(center)
        dropped.append(center)
        # Two close centres each look useless only while the other stays.
        gaps = (abs(on_host[order] - on_host[center]) ** points.metric.power).sum(axis=1)
        spared.add(order[gaps.argmin()])
    return centers[points.xp.asarray(sorted(order))]

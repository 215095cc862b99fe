"""A search past local optima: add a few centres, then remove as many.

Restarts rarely put a centre in every one of many clusters. This moves centres instead, from where
they help least to where the cost is greatest. It follows Fritzke's "The breathing k-means
algorithm" (2020), but draws the new centres from the rows, so that a failed breath is worth
repeating. Once breaths fail, a small job is also shaken: a few centres, picked at random, are
drawn afresh.
"""

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.lloyd import Solution, lloyd
from gpukmeans.core.points import Points
from gpukmeans.core.restarts import automatic_starts
from gpukmeans.core.seeding import grow_by_each
from gpukmeans.core.step import Rule

_DEEPEST_BREATH = 5
_TRIALS = 16
_WORTHWHILE_GAIN = 1e-4

# How many moves in a row may fail before the search gives them up.
_BREATHS = 10
_SHAKES_FOR_EACH_START = 30


def refine(points: Points, best: Solution, rule: Rule, rng: np.random.Generator) -> Solution:
    k = len(best.centers)
    deepest = min(_DEEPEST_BREATH, k - 1, points.shape[0] - k)
    # Shakes are a long shot, which is worth taking only where a run costs next to nothing.
    cheap_starts = automatic_starts(points.shape, _SHAKES_FOR_EACH_START * k) - 1 if k > 2 else 0
    patience = _BREATHS + _SHAKES_FOR_EACH_START * cheap_starts
    failures = 0
    while deepest > 0 and failures < patience and best.labelling.inertia > 0:
        progress.report("refining", failures, patience)
        depth = deepest - failures % deepest
        with progress.muted():
            if failures < _BREATHS:
                enlarged = lloyd(points, _add(points, best.centers, depth, _TRIALS, rng), rule)
                start = _without_least_useful(points, enlarged.centers, depth)
            else:
                kept = points.xp.asarray(np.sort(rng.permutation(k)[min(depth, k - 2) :]))
                start = _add(points, best.centers[kept], k - len(kept), 1, rng)
            found = lloyd(points, start, rule)
        gain = 1 - found.labelling.inertia / best.labelling.inertia
        failures = 0 if gain > _WORTHWHILE_GAIN else failures + 1
        if found.beats(best):
            best = found
    return best


def _add(
    points: Points, centers: Array, count: int, trials: int, rng: np.random.Generator
) -> Array:
    xp, costs = points.xp, points.costs()
    costs.add(centers)
    draws = xp.asarray(rng.random((count, trials)))
    return xp.concatenate([centers, *map(points.take, grow_by_each(costs, draws))])


def _without_least_useful(points: Points, centers: Array, count: int) -> Array:
    order = to_host(points.partition(centers).utilities()).argsort(kind="stable").tolist()
    on_host = to_host(centers)
    dropped: list[int] = []
    spared: set[int] = set()
    while len(dropped) < count:
        center = next((each for each in order if each not in spared), order[0])
        order.remove(center)
        dropped.append(center)
        # Two close centres each look useless only while the other stays.
        gaps = points.metric.terms(on_host[order] - on_host[center]).sum(axis=1)
        spared.add(order[gaps.argmin()])
    return centers[points.xp.asarray(sorted(order))]

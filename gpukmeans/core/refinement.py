"""A search past local optima: add a few centres, then remove as many.

Restarts rarely put a centre in every one of many clusters. This moves centres instead, from where
they help least to where the cost is greatest. It follows Fritzke's "The breathing k-means
algorithm" (2020), where one such move is a *breath*, but draws the new centres from the rows, so
that a failed breath is worth repeating.

``refine`` is the thorough search. ``refine_quickly`` gives up sooner, and on many rows
``refined_start`` runs it on a coreset, so that its cost does not grow with their number.
"""

from dataclasses import replace

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.coreset import AssignedRows, count_held
from gpukmeans.core.lloyd import Solution, iterate, lloyd
from gpukmeans.core.points import Points
from gpukmeans.core.restarts import automatic_starts
from gpukmeans.core.seeding import add_centers
from gpukmeans.core.step import Rule

_DEEPEST_BREATH = 5
_TRIALS = 16

# The thorough search: the gain that counts, and how many moves in a row may fail.
_WORTHWHILE_GAIN = 1e-4
_BREATHS = 10
_SHAKES_FOR_EACH_START = 30

# The quick search: the same two, the share of the centres that it moves, and its runs' length.
_QUICK_GAIN = 1e-3
_QUICK_BREATHS = 2
_CENTERS_FOR_A_MOVE = 10
_QUICK_ITERATIONS = 10
_SHALLOWER_AFTER_FAILING = 5
_CLUSTERS_THAT_A_MOVE_HELPS = 4

# A coreset needs enough rows to place each centre, which takes more in more dimensions.
_ROWS_FOR_A_CENTER, _ROWS_FOR_A_COLUMN, _FEWEST_CELLS = 100, 10, 100_000
_MOST_CELLS, _MOST_TERMS = 4_000_000, 4_000_000_000

# Repairing a start: the rows for each centre that are tested and that are searched.
_ROWS_TO_TEST, _ROWS_TO_REPAIR = 8, 16
_CENTERS_FOR_A_TEST_ROW, _GAIN_WORTH_A_REPAIR = 20, 0.003


def refine(points: Points, best: Solution, rule: Rule, rng: np.random.Generator) -> Solution:
    """Once breaths fail, a small job is also shaken: a few random centres are drawn afresh."""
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
                found = _breathe(points, best.centers, depth, rule, rng)
            else:
                kept = points.xp.asarray(np.sort(rng.permutation(k)[min(depth, k - 2) :]))
                found = lloyd(
                    points, add_centers(points, best.centers[kept], k - len(kept), 1, rng), rule
                )
        failures = 0 if _gain(found, best) > _WORTHWHILE_GAIN else failures + 1
        if found.beats(best):
            best = found
    return best


def refine_quickly(
    points: Points, first: Solution, rule: Rule, rng: np.random.Generator
) -> Solution:
    """Deep breaths with short runs, while they gain much. It never ends above ``first``.

    The ``first`` run then goes on from the best centres, so it must have iterations left.
    """
    if first.n_iter >= rule.max_iter:
        return first
    k, best, failures = len(first.centers), first, 0
    depth = min(max(_DEEPEST_BREATH, k // _CENTERS_FOR_A_MOVE), k - 1, count_held(points) - k)
    short = replace(rule, max_iter=min(rule.max_iter, _QUICK_ITERATIONS))
    while depth > 0 and failures < _QUICK_BREATHS and (failures or _may_gain(points, best)):
        progress.report("refining", failures, _QUICK_BREATHS)
        with progress.muted():
            found = _breathe(points, best.centers, depth, short, rng)
        if _gain(found, best) > _QUICK_GAIN:
            failures = 0
        else:
            failures, depth = failures + 1, -(-depth // _SHALLOWER_AFTER_FAILING)
        if found.beats(best):
            best = found
    if best is first:
        return first
    found = lloyd(points, best.centers, rule, first.n_iter)
    return found if found.beats(first) else first


def refined_start(points: Points, start: Array, rule: Rule, rng: np.random.Generator) -> Array:
    """Where the quick search takes ``start``, on a coreset. The fit then has little left to do."""
    size = coreset_size(points.shape[1], len(start))
    progress.report("refining")
    with progress.muted():
        coreset = AssignedRows.of(points, start, rng).coreset(points, size, rng)
        return refine_quickly(coreset, lloyd(coreset, start, rule), rule, rng).centers


def repaired_start(points: Points, start: Array, rule: Rule, rng: np.random.Generator) -> Array:
    """A hierarchical start, after a quick search of a small coreset if it has merged clusters.

    Where clusters lie well apart, a group with a centre too few costs much, and no iteration
    can bring it one from another group.
    """
    k = len(start)
    with progress.muted():
        if _gain_from_more_centers(points, start, rng) <= _GAIN_WORTH_A_REPAIR:
            return start
    progress.report("refining")
    with progress.muted():
        coreset = AssignedRows.of(points, start, rng).coreset(points, _ROWS_TO_REPAIR * k, rng)
        first = lloyd(coreset, start, replace(rule, max_iter=_QUICK_ITERATIONS))
        longer = replace(rule, max_iter=2 * _QUICK_ITERATIONS)
        return refine_quickly(coreset, first, longer, rng).centers


def _gain_from_more_centers(points: Points, centers: Array, rng: np.random.Generator) -> float:
    """The share of a sample's cost that a few of its rows, drawn by cost, would save the others."""
    drawn = points.sample(_ROWS_TO_TEST * len(centers), rng, replace=True)
    sample = points.subset(points.xp.asarray(np.unique(drawn)))
    before = AssignedRows.of(sample, centers, rng).costs
    if not before.any():
        return 0.0
    more = rng.choice(
        len(before), len(centers) // _CENTERS_FOR_A_TEST_ROW + 1, p=before / before.sum()
    )
    at_more = AssignedRows.of(sample, sample.take(points.xp.asarray(more)), rng).costs
    return float(np.delete(np.maximum(before - at_more, 0), more).sum() / before.sum())


def coreset_size(n_columns: int, k: int) -> int:
    rows_each = max(_ROWS_FOR_A_CENTER, _ROWS_FOR_A_COLUMN * n_columns)
    return max(k * rows_each, _FEWEST_CELLS // (n_columns + 2))


def is_affordable(n_rows: int, n_columns: int, k: int) -> bool:
    """Whether a quick search of so many rows is soon over. A clock would not be repeatable."""
    cells = n_rows * (n_columns + 2)
    return cells <= _MOST_CELLS and cells * k <= _MOST_TERMS


def _may_gain(points: Points, solution: Solution) -> bool:
    """A move cannot gain much if every centre saves more than a few whole clusters cost."""
    if solution.labelling.inertia == 0:
        return False
    utilities = to_host(points.partition(solution.centers).utilities())
    costliest = to_host(solution.labelling.costs).max()
    return bool(utilities.min() <= _CLUSTERS_THAT_A_MOVE_HELPS * costliest)


def _breathe(
    points: Points, centers: Array, depth: int, rule: Rule, rng: np.random.Generator
) -> Solution:
    enlarged = iterate(points, add_centers(points, centers, depth, _TRIALS, rng), rule)
    return lloyd(points, _without_least_useful(points, enlarged, depth), rule)


def _gain(found: Solution, best: Solution) -> float:
    return 1 - found.labelling.inertia / best.labelling.inertia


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

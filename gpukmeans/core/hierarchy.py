"""Hierarchical seeding: cluster the rows into groups, and then cluster within each group.

With sqrt(k) groups, a row meets about sqrt(k) centres in an iteration instead of k. The idea is
that of Nistér and Stewénius, "Scalable recognition with a vocabulary tree" (2006), but here a
group's number of centres follows its cost.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.coreset import AssignedRows, count_held
from gpukmeans.core.lloyd import iterate
from gpukmeans.core.metric import unit_length
from gpukmeans.core.points import Points
from gpukmeans.core.seeding import add_centers, kmeans_plus_plus
from gpukmeans.core.step import Rule

_GROUP_ITERATIONS, _INNER_ITERATIONS = 10, 5

# For each centre, the rows that the groups are fitted to, that an inner fit iterates on, and that
# either is seeded from. Narrow rows are cheap, so seeding takes more of them.
_ROWS_FOR_A_GROUP, _ROWS_FOR_A_CENTER = 512, 256
_ROWS_FOR_A_SEED, _CELLS_FOR_A_SEED = 8, 4096

_MOST_IN_A_GROUP = 1024
"""A group with more centres than this is itself seeded hierarchically."""

_FEWEST_PROBES = 16
_GROUPS_BETWEEN_REPORTS = 32
_MOST_SHRINKAGE = 0.9


def hierarchical_centers(points: Points, k: int, rule: Rule, rng: np.random.Generator) -> Array:
    """``k`` starting centres, in the order of their groups. Centres move as ``rule`` has them."""
    progress.report("seeding", 0, k)
    with progress.muted():
        rows = AssignedRows.of(points, _group_centers(points, math.isqrt(k), rule, rng), rng)
    order = rows.labels.argsort(kind="stable")
    groups = [
        rows.at(each) for each in np.split(order, np.flatnonzero(np.diff(rows.labels[order])) + 1)
    ]
    # Each group has random numbers of its own, so the groups may be worked on in any order.
    rngs, curves = rng.spawn(len(groups)), [np.empty(0)] * len(groups)
    centers, is_distinct = points.xp.empty((k, points.shape[1])), np.zeros(k, bool)

    def probe(number: int) -> None:
        curves[number] = _cost_curve(points, groups[number], n_probes, rngs[number])

    def fit(number: int) -> None:
        first, end = ends[number : number + 2]
        found = _inner_centers(points, groups[number], end - first, k, rule, rngs[number])
        centers[first:end] = found
        is_distinct[first + _distinct_places(to_host(found))] = True

    n_probes = max(_FEWEST_PROBES, math.isqrt(k) // 4)
    _for_each(points, probe, slice(0, len(groups)))
    ends = np.cumsum([0, *_share_out(k, curves, [len(each.indices) for each in groups])]).tolist()
    for some in slices(len(groups), _GROUPS_BETWEEN_REPORTS):
        _for_each(points, fit, some)
        progress.report("seeding", ends[some.stop], k)

    if is_distinct.all():
        return centers
    # Some group had too few distinct rows for its share, so the rest are drawn from anywhere.
    kept = centers[points.xp.asarray(np.flatnonzero(is_distinct))]
    return add_centers(points, kept, k - len(kept), 1, rng)


def _for_each(points: Points, task: Callable[[int], None], numbers: slice) -> None:
    singles = (slice(number, number + 1) for number in range(numbers.start, numbers.stop))
    with progress.muted():
        points.each(lambda single: task(single.start), singles)


def _group_centers(points: Points, count: int, rule: Rule, rng: np.random.Generator) -> Array:
    """Rough centres, from uniform samples. Any distant rows get their due in ``_share_out``."""

    def sample(size: int) -> Points:
        if count_held(points) <= size:
            return points
        return points.subset(points.xp.asarray(np.sort(points.sample(size, rng, replace=True))))

    start = _shrunken_seeds(sample(_seeding_size(points, count)), count, rule, rng)
    rule = replace(rule, max_iter=_GROUP_ITERATIONS)
    return iterate(sample(_ROWS_FOR_A_GROUP * count), start, rule)


def _inner_centers(
    points: Points,
    group: AssignedRows,
    count: int,
    k: int,
    rule: Rule,
    rng: np.random.Generator,
) -> Array:
    members = group.coreset(points, _ROWS_FOR_A_CENTER * count, rng)
    if _MOST_IN_A_GROUP < count < k:
        return hierarchical_centers(members, count, rule, rng)
    few = group.coreset(points, _seeding_size(points, count), rng)
    start = _shrunken_seeds(few, count, rule, rng)
    return iterate(members, start, replace(rule, max_iter=_INNER_ITERATIONS))


def _seeding_size(points: Points, count: int) -> int:
    rows_each = max(_ROWS_FOR_A_SEED, _CELLS_FOR_A_SEED // points.shape[1])
    return count * min(rows_each, _ROWS_FOR_A_CENTER)


def _shrunken_seeds(points: Points, k: int, rule: Rule, rng: np.random.Generator) -> Array:
    """Seeds by k-means++, moved towards the rows' middle as far as they are mere noise.

    In many dimensions a row is mostly noise, and the least noisy seed would take nearly every row.
    The sign of that is that ``k`` seeds leave about as much cost as one centre in the middle does.
    """
    seeds = points.take(kmeans_plus_plus(points, k, rng))
    middle, _ = rule.update(points.partition(seeds[:1]))
    at_seeds, at_middle = (points.partition(each).labelling().inertia for each in (seeds, middle))
    share_left = min(at_seeds / at_middle, 1.0) if at_middle else 0.0
    shrunken = seeds + min(share_left * share_left, _MOST_SHRINKAGE) * (middle - seeds)
    return unit_length(shrunken, otherwise=seeds) if points.metric.unit_rows else shrunken


def _cost_curve(
    points: Points, group: AssignedRows, count: int, rng: np.random.Generator
) -> np.ndarray:
    """About what a group costs with 1, 2, ... ``count`` seeds."""
    few = group.coreset(points, _seeding_size(points, count), rng)
    seeds = few.take(kmeans_plus_plus(few, count, rng))
    costs = np.minimum.accumulate(to_host(few.map_distances(seeds, few.metric.cost)), axis=1)
    return (costs if few.host_weights is None else costs * few.host_weights[:, None]).sum(axis=0)


def _share_out(k: int, curves: list[np.ndarray], sizes: list[int]) -> list[int]:
    """Centres for each group: the next always goes to the group with the most cost for each.

    The cost is what the group's curve says is left. Its first cost would mislead, since one outlier
    can make nearly all of that. No group gets more centres than rows, so some may be left over.
    """
    counts, waiting = [0] * len(sizes), [(-math.inf, number) for number in range(len(sizes))]
    for _ in range(min(k, sum(sizes))):
        _, number = heapq.heappop(waiting)
        count = counts[number] = counts[number] + 1
        if count < sizes[number]:
            cost_left = curves[number][:count][-1]
            heapq.heappush(waiting, (-cost_left / (count + 0.5), number))
    return counts


def _distinct_places(centers: np.ndarray) -> np.ndarray:
    """The place of each distinct centre."""
    return np.array(
        list({center.tobytes(): place for place, center in enumerate(centers)}.values())
    )

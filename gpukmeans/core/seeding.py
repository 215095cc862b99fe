"""Picking the rows that a run starts from. Each way gives their indices.

Random numbers come from the host, so a seed means the same everywhere.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.points import Costs, Points
from gpukmeans.core.sums import join

Seeding: TypeAlias = Callable[[Points, int, np.random.Generator], Array]

_PARALLEL_ROUNDS = 5


def random_rows(points: Points, k: int, rng: np.random.Generator) -> Array:
    """``k`` rows, drawn by weight without replacement."""
    return points.xp.asarray(points.sample(k, rng, replace=False))


def kmeans_plus_plus(points: Points, k: int, rng: np.random.Generator) -> Array:
    """Draw a few rows by cost, and keep the one that leaves the least.

    The greedy form of Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding"
    (2007).
    """
    xp = points.xp
    fractions = xp.asarray(rng.random((k, 2 + int(math.log(k)))))
    costs = points.costs()
    first = costs.draw(fractions[0, :1])
    costs.add(points.take(first))
    return xp.concatenate([first, *grow_by_each(costs, fractions[1:])])


def add_centers(
    points: Points, centers: Array, count: int, trials: int, rng: np.random.Generator
) -> Array:
    """``centers``, and ``count`` more rows, each the best of ``trials`` that are drawn by cost."""
    xp, costs = points.xp, points.costs()
    costs.add(centers)
    draws = xp.asarray(rng.random((count, trials)))
    return xp.concatenate([centers, *map(points.take, grow_by_each(costs, draws))])


def grow_by_each(costs: Costs, fractions: Array) -> Iterator[Array]:
    """Add a row for each line of fractions. Yields their indices, a few at a time."""
    done = 0
    while done < len(fractions):
        progress.report("seeding", done + 1, len(fractions) + 1)
        added = costs.grow(fractions[done:])
        done += len(added)
        yield added


def add_greedily(costs: Costs, take: Callable[[Array], Array], fractions: Array) -> Array:
    """Draw a candidate for each fraction, and add the best. Returns its index, of shape (1,)."""
    candidates = costs.draw(fractions)
    best = costs.gains(take(candidates)).argmax(keepdims=True)
    costs.keep(best)
    return candidates[best]


def kmeans_parallel(points: Points, k: int, rng: np.random.Generator) -> Array:
    """Draw many rows by cost in each of a few passes, then seed among those, weighted.

    Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, "Scalable k-means++" (2012).
    """
    xp = points.xp
    # A small k gains most from spare candidates, and pays least for them.
    per_round = k // 2 + 16
    costs = points.costs()
    drawn = [costs.draw(xp.asarray(rng.random(1)))]
    for done, fractions in enumerate(xp.asarray(rng.random((_PARALLEL_ROUNDS, per_round)))):
        progress.report("seeding", done, _PARALLEL_ROUNDS)
        costs.add(points.take(drawn[-1]))
        drawn.append(costs.draw(fractions))
    candidates = xp.asarray(np.unique(to_host(xp.concatenate(drawn))))
    weights = join(points.partition(points.take(candidates)).tally().weights)
    picked = kmeans_plus_plus(points.subset(candidates, weights), k, rng)
    return candidates[picked]


SEEDINGS: dict[str, Seeding] = {
    "k-means++": kmeans_plus_plus,
    "k-means||": kmeans_parallel,
    "random": random_rows,
}

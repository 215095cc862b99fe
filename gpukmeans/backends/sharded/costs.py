"""Seeding's costs, which stay with the shards. Only their totals travel."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from gpukmeans.backends.array.costs import targets_at, units_for
from gpukmeans.backends.sharded.shard import Shards, by_shard, in_order, on_all
from gpukmeans.backends.sharded.tasks import Seeds
from gpukmeans.core.seeding import add_greedily


class ShardedCosts:
    """Implements ``core.points.Costs``."""

    def __init__(
        self, shards: Shards, number: int, take: Callable[[np.ndarray], np.ndarray], first_held: int
    ) -> None:
        self._shards, self._seeds = shards, Seeds(number)
        self._take, self._first_held = take, first_held
        self._units: float | None = None

    def draw(self, fractions: np.ndarray) -> np.ndarray:
        units, seeds = self._units_per_cost(), self._seeds
        totals = on_all(self._shards, partial(seeds.total, units), operator.or_, reads_rows=False)
        running = np.cumsum([0, *in_order(totals)])
        if running[-1] == 0:
            return np.full(len(fractions), self._first_held)
        return by_shard(
            self._shards,
            targets_at(fractions, running[-1]),
            running[:-1],
            lambda number, targets: partial(seeds.locate, units, targets - running[number]),
            reads_rows=False,
        )

    def add(self, centers: np.ndarray) -> None:
        self._seeds = self._seeds._replace(added=(*self._seeds.added, centers.copy()))
        self._units = None

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        self._candidates = candidates
        return on_all(self._shards, partial(self._seeds.gains, self._units_per_cost(), candidates))

    def keep(self, choice: np.ndarray) -> None:
        self.add(self._candidates[choice])

    def grow(self, fractions: np.ndarray) -> np.ndarray:
        return add_greedily(self, self._take, fractions[0])

    def _units_per_cost(self) -> float:
        """Asking for the largest cost is also what brings the shards' costs up to date."""
        if self._units is None:
            largest = on_all(self._shards, self._seeds.largest, max)
            self._units = float(units_for(np.float64(largest), self._shards.shape[0]))
        return self._units

"""The backend protocol, over rows that lie in shards."""

import itertools
import operator
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.array.sampling import Sampler
from gpukmeans.backends.sharded import tasks
from gpukmeans.backends.sharded.costs import ShardedCosts
from gpukmeans.backends.sharded.partition import ShardedPartition
from gpukmeans.backends.sharded.shard import Shards, in_order, on_all
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, Namespace
from gpukmeans.core.points import Parts, Points, add_parts
from gpukmeans.core.step import Rule, State, step
from gpukmeans.core.sums import BYTES, ONES, Extent, Grids, Sizes, join, round_limbs
from gpukmeans.support.caching import cached_property


class ShardedPoints:
    """Implements ``core.points.Points``. Centres and tallies are on the host."""

    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self.xp: Namespace = np
        self.device, self.shape, self.metric = shards.device, shards.shape, shards.metric
        self._seedings = itertools.count()

    @cached_property
    def extent(self) -> Extent:
        if self.shards.dtype == np.uint8:
            return BYTES
        return on_all(self.shards, tasks.extent, operator.or_)

    def first_nonfinite(self) -> tuple[int, int, float]:
        return min(on_all(self.shards, tasks.first_nonfinite))

    def holds_weight(self) -> bool:
        return self._sizes.weights.largest > 0

    def variance(self) -> float:
        tally = on_all(self.shards, partial(tasks.tally_together, self.grids))
        squares = on_all(self.shards, partial(tasks.squares_about, tally.means()[0]))
        return significant(round_limbs(squares)[0] / join(tally.weights)[0] / self.shape[1])

    def partition(self, centers: np.ndarray, labels: np.ndarray | None = None) -> ShardedPartition:
        return ShardedPartition(self.shards, centers, labels, lambda: self.grids)

    def shortlist(
        self, centers: np.ndarray, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        each = {
            number: partial(tasks.shortlist, centers, prices, labels[place], margins)
            for number, place in enumerate(self.shards.places)
        }
        return Arcs.joined(in_order(self.shards.run(each, operator.or_, reads_rows=True)))

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        return step(self, state, rule)

    def costs(self) -> ShardedCosts:
        return ShardedCosts(self.shards, next(self._seedings), self.take, self.sampler.first_held)

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        return self.sampler.sample(count, rng, replace)

    def stored_rows(self, indices: np.ndarray) -> np.ndarray:
        return self.shards.fetch(indices)

    def take(self, indices: np.ndarray) -> np.ndarray:
        return ArrayPoints(self.stored_rows(indices), None, self.metric).take(slice(None))

    def subset(self, indices: np.ndarray | slice, weights: np.ndarray | None = None) -> Points:
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(self.shape[0]))
        return self.shards.points_of(self.stored_rows(indices), weights)

    def map_distances(self, centers: np.ndarray, f: Callable[[Array], Array]) -> Array:
        return self.shards.stack(partial(tasks.mapped_distances, centers, f))

    def ranked(self, centers: np.ndarray, n: int) -> Array:
        return self.shards.stack(partial(tasks.ranked, centers, n))

    def map(self, f: Callable[[Array], Array]) -> Array:
        return self.shards.stack(partial(tasks.mapped, f))

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for block in blocks:
            task(block)

    def reduce(
        self, f: Callable[[Array, np.ndarray], Parts], groups: np.ndarray | None, cells: int
    ) -> Parts:
        each = {
            number: partial(tasks.reduced, f, None if groups is None else groups[place], cells)
            for number, place in enumerate(self.shards.places)
        }
        return self.shards.run(each, add_parts, reads_rows=True)

    @cached_property
    def grids(self) -> Grids:
        return self._sizes.grids(self.shape[0])

    @cached_property
    def host_weights(self) -> np.ndarray | None:
        if self.metric.unit_rows and self._sizes.has_blank_rows:
            return np.concatenate(in_order(on_all(self.shards, tasks.weights, operator.or_)))
        return self.shards.weights

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.shape[0], self.host_weights)

    @cached_property
    def _sizes(self) -> Sizes:
        if self.metric.unit_rows:
            return on_all(self.shards, tasks.sizes, operator.or_)
        weights = self.shards.weights
        return Sizes(self.extent, ONES if weights is None else Extent.of(weights))

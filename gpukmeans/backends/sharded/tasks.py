"""What a shard can be asked. Each is a ``shard.Task`` once its other arguments are bound."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts, in_units
from gpukmeans.backends.array.partition import ArrayPartition
from gpukmeans.backends.sharded.shard import Shard
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, namespace, to_host, to_namespace
from gpukmeans.core.points import Parts
from gpukmeans.core.radix import Question
from gpukmeans.core.sums import Extent, Grids, Sizes, Tally


def extent(shard: Shard) -> Extent:
    return shard.points.extent


def sizes(shard: Shard) -> Sizes:
    return shard.points.sizes


def first_nonfinite(shard: Shard) -> list[tuple[int, int, float]]:
    if np.isfinite(shard.points.extent.largest):
        return []
    row, column, value = shard.points.first_nonfinite()
    return [(shard.place.start + row, column, value)]


def weights(shard: Shard) -> dict[int, np.ndarray]:
    own = shard.points.weights
    return {shard.place.start: np.ones(shard.points.shape[0]) if own is None else to_host(own)}


def stored(indices: np.ndarray, shard: Shard) -> dict[int, np.ndarray]:
    return {shard.place.start: to_host(shard.points.stored_rows(indices - shard.place.start))}


def tally_together(grids: Grids, shard: Shard) -> Tally:
    points = shard.points
    points.grids = grids
    return _on_host(points.sum_rows(points.xp.zeros(points.shape[0], np.int32), 1))


def squares_about(mean: np.ndarray, shard: Shard) -> list[np.ndarray]:
    return [shard.points.squares_about(_on_device(shard, mean))]


def mapped(f: Callable[[Array], Array], shard: Shard) -> np.ndarray:
    return to_host(shard.points.map(f))


def mapped_distances(centers: np.ndarray, f: Callable[[Array], Array], shard: Shard) -> np.ndarray:
    return to_host(shard.points.map_distances(_on_device(shard, centers), f))


def ranked(centers: np.ndarray, n: int, shard: Shard) -> np.ndarray:
    return to_host(shard.points.ranked(_on_device(shard, centers), n))


def shortlist(
    centers: np.ndarray, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray, shard: Shard
) -> dict[int, Arcs]:
    asked = map(np.array, (prices, labels, margins))  # Copies, as in ``_on_device``.
    arcs = shard.points.shortlist(_on_device(shard, centers), *asked)
    return {shard.place.start: arcs._replace(rows=shard.place.start + arcs.rows)}


def reduced(f: Callable, groups: np.ndarray | None, cells: int, shard: Shard) -> Parts:
    return shard.points.reduce(f, groups, cells)


class FarthestCells(NamedTuple):
    """A farthest row, in terms that every shard can match its own rows against."""

    distance: float
    row: int
    cluster: int
    cells: np.ndarray


class PartitionSpec(NamedTuple):
    """A partition: its centres, and the farthest rows that have been moved, each to a cluster."""

    centers: np.ndarray
    moves: tuple[tuple[FarthestCells, int], ...] = ()
    given: np.ndarray | None = None
    """The labels of one shard's rows, if they are not those of the nearest centres."""

    def of(self, shard: Shard) -> ArrayPartition:
        partition = shard.points.partition(_on_device(shard, self.centers), self.given)
        distances = partition.held_distances() if self.moves else None
        for far, cluster in self.moves:
            partition.relabel(_copies(far, partition, distances, shard), cluster)
        return partition

    def labels(self, shard: Shard) -> np.ndarray:
        return to_host(self.of(shard).labels)

    def distances(self, shard: Shard) -> np.ndarray:
        return to_host(self.of(shard).distances())

    def placed_distances(self, shard: Shard) -> list[tuple[int, np.ndarray]]:
        return [(shard.place.start, self.distances(shard))]

    def counts(self, shard: Shard) -> np.ndarray:
        return to_host(self.of(shard).counts())

    def tally(self, grids: Grids, shard: Shard) -> Tally:
        shard.points.grids = grids
        return _on_host(self.of(shard).tally())

    def count_digits(self, key: int, grids: Grids, question: Question, shard: Shard) -> np.ndarray:
        """All the questions with one ``key`` are about one partition, whose labels are kept."""
        points = shard.points
        if shard.labels_key != key:
            shard.labels, shard.labels_key = self.of(shard).labels, key
        points.grids = grids
        return to_host(points.count_digits(to_namespace(points.xp, shard.labels), question))

    def sizes_and_costs(self, shard: Shard) -> list[tuple[np.ndarray, np.ndarray]]:
        partition = self.of(shard)
        return [(to_host(partition.sizes()), partition.cost_limbs())]

    def rise_limbs(self, shard: Shard) -> list[np.ndarray]:
        return [self.of(shard).rise_limbs()]

    def farthest(self, count: int, shard: Shard) -> list[FarthestCells]:
        found = []
        for row, cluster, _, distance in itertools.islice(self.of(shard).farthest_rows(), count):
            cells = to_host(shard.points.take(slice(row, row + 1)))
            found.append(FarthestCells(distance, shard.place.start + row, cluster, cells))
        return found

    def count_copies(self, farthest: list[FarthestCells], shard: Shard) -> np.ndarray:
        partition = self.of(shard)
        distances = partition.held_distances()
        return np.array([len(_copies(far, partition, distances, shard)) for far in farthest])


class Seeds(NamedTuple):
    """One seeding, and the centres that it has added, call by call."""

    number: int
    added: tuple[np.ndarray, ...] = ()

    def largest(self, shard: Shard) -> float:
        return float(self._values(shard).max())

    def total(self, units_per_cost: float, shard: Shard) -> dict[int, int]:
        return {shard.place.start: int(in_units(self._values(shard), units_per_cost).sum())}

    def locate(self, units_per_cost: float, targets: np.ndarray, shard: Shard) -> dict:
        running = in_units(self._values(shard), units_per_cost).cumsum()
        xp, start = namespace(running), shard.place.start
        return {start: start + to_host(xp.searchsorted(running, xp.asarray(targets), "right"))}

    def gains(self, units_per_cost: float, candidates: np.ndarray, shard: Shard) -> np.ndarray:
        costs = _resume(shard, self._values(shard))
        costs.units_per_cost = shard.points.xp.asarray(units_per_cost)[()]
        return to_host(costs.gains(_on_device(shard, candidates)))

    def _values(self, shard: Shard) -> Array:
        number, done = shard.costs_version or (None, 0)
        if (number, done) != (self.number, len(self.added)):
            done = done if number == self.number else 0
            costs = _resume(shard, shard.costs) if done else shard.points.costs()
            for centers in self.added[done:]:
                costs.add(_on_device(shard, centers))
            shard.costs, shard.costs_version = costs.costs, (self.number, len(self.added))
        return shard.costs


def _resume(shard: Shard, values: Array) -> ArrayCosts:
    costs = shard.points.costs()
    costs.resume(to_namespace(shard.points.xp, values))
    return costs


def _copies(far: FarthestCells, partition: ArrayPartition, distances: Array, shard: Shard) -> Array:
    among = partition.rows_at(distances == far.distance, far.cluster)
    return partition.rows_equal_to(_on_device(shard, far.cells), among)


def _on_device(shard: Shard, array: np.ndarray) -> Array:
    # A copy, since what has crossed a network may be read-only, which Numba takes for a new type.
    return shard.points.xp.array(array)


def _on_host(tally: Tally) -> Tally:
    return Tally(np.array(to_host(tally.sums)), np.array(to_host(tally.weights)))

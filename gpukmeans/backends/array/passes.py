"""Passes over rows that lie in one array. A tuned backend overrides these with kernels."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from gpukmeans.backends.array.medians import count_digits, medians_by_counting, medians_by_sorting
from gpukmeans.backends.array.nearest import lowest, nearest_centers
from gpukmeans.backends.array.shortlist import near_a_border
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, namespace, slices, to_host
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.radix import Question
from gpukmeans.core.sums import (
    BYTES,
    ONES,
    Extent,
    Grids,
    Sizes,
    Tally,
    split,
)
from gpukmeans.support.caching import cached_property

_LABELS_AT_ONCE = 1 << 22  # Counting them takes a wider copy.
_HOST_BLOCK_CELLS = 1 << 19
_DEVICE_BLOCK_CELLS = 1 << 24  # Each call costs a launch, so a GPU wants fewer, larger blocks.


class ArrayPasses:
    """Array code for NumPy or CuPy, which works on a block of rows at a time."""

    def __init__(self, rows: Array, weights: Array | None, metric: Metric) -> None:
        self.rows = rows
        self.given_weights = weights
        self.metric = metric
        self.shape: tuple[int, int] = rows.shape
        self.xp = namespace(rows)
        self.device = "cpu" if self.xp is np else f"cuda:{rows.device.id}"
        self.block_cells = _HOST_BLOCK_CELLS if self.xp is np else _DEVICE_BLOCK_CELLS

    def measure(self) -> Extent:
        return functools.reduce(operator.or_, (Extent.of(self.rows[s]) for s in self.blocks()))

    def nearest_labels(self, centers: Array) -> Array:
        """Each row's nearest centre as int32, in an array that the next call may overwrite."""
        labels = self.xp.empty(self.shape[0], np.int32)
        for block in self.blocks(len(centers)):
            labels[block] = nearest_centers(self.take(block), centers, self.metric)
        return labels

    def label_stack(self, centers: Array, wanted: Array, labels: Array) -> None:
        """Label the rows of each ``wanted`` problem of a ``stack``, among its own ``centers``."""
        xp, (n_problems, k, n_columns) = self.xp, centers.shape
        firsts = xp.arange(0, n_problems * k, k, np.int32).repeat(len(labels) // n_problems)
        flat, least = centers.reshape(-1, n_columns), xp.full(len(labels), np.inf)
        for center in range(k):
            distances = self.own_distances(flat, firsts + center, self.metric)
            labels[:] = xp.where(distances < least, firsts + center, labels)
            least = xp.minimum(distances, least)

    def own_distances(self, centers: Array, labels: Array, metric: Metric) -> Array:
        """The reference distance from each row to the centre that its label names."""
        return self._stack(
            lambda s: metric.between_pairs(self.take(s), centers[labels[s]]), self.blocks()
        )

    def distances(self, block: slice, centers: Array) -> Array:
        """The reference distance from each row of a block to each centre."""
        return self.metric.between_all(self.take(block), centers)

    def ranked(self, centers: Array, n: int) -> Array:
        return self.map_distances(centers, functools.partial(lowest, n))

    def sum_rows(self, labels: Array, k: int) -> Tally:
        """The tally of ``k`` clusters, in arrays that the next call may overwrite."""
        xp, weights = self.xp, self.weights
        tally = self.empty_tally(k)
        for block in self.blocks():
            rows = self.take(block)
            weight = xp.ones(len(rows)) if weights is None else weights[block]
            for limb, piece in enumerate(split(rows * weight[:, None], self.grids.sums)):
                xp.add.at(tally.sums[limb], labels[block], piece)
            for limb, piece in enumerate(split(weight, self.grids.weights)):
                xp.add.at(tally.weights[limb], labels[block], piece)
        return tally

    def medians(self, labels: Array, k: int) -> Array:
        """Each cluster's median in each column, or anything finite if it holds no weight."""
        # Counting pays where the table of counts is no larger than the data.
        if self.rows.dtype == np.uint8 and 256 * k <= self.shape[0]:
            return medians_by_counting(self, labels, k)
        return medians_by_sorting(self, labels, k)

    def count_labels(self, labels: Array, k: int) -> Array:
        parts, none = slices(len(labels), _LABELS_AT_ONCE), self.xp.zeros(k, np.int64)
        return sum((self.xp.bincount(labels[part], minlength=k) for part in parts), none)

    def total_by_label(self, values: Array, labels: Array, k: int) -> np.ndarray:
        """Host limbs of the total of some float64 values, for each label."""
        return to_host(self.column(values).sum_rows(labels, k).sums)[:, :, 0]

    def count_digits(self, labels: Array, question: Question) -> Array:
        return count_digits(self, labels, question)

    def take(self, indices: Array | slice) -> Array:
        rows = self.stored(indices).astype(np.float64, copy=False)
        return rows if self.scales is None else rows * self.scales[indices][:, None]

    def subset(self, indices: Array | slice, weights: Array | None = None) -> Self:
        return type(self)(self.rows[indices], weights, self.metric)

    def map_distances(self, centers: Array, f: Callable[[Array], Array]) -> Array:
        return self._stack(lambda block: f(self._table(block, centers)), self.blocks(len(centers)))

    def shortlist(
        self, centers: Array, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        xp, found = self.xp, {}

        def find(block: slice) -> None:
            costs = self.metric.cost(self._table(block, centers))
            own = xp.asarray(labels[block]), xp.asarray(margins[labels[block]])
            places = near_a_border(costs + xp.asarray(prices), *own)
            rows, clusters, costs = map(to_host, (*places, costs[places]))
            found[block.start] = Arcs(block.start + rows, clusters.astype(np.int32), costs)

        self.each(find, self.blocks(len(centers)))
        return Arcs.joined(found[start] for start in sorted(found))

    # What the passes share.

    RIGHT_ANGLE = 2.0
    """The reference distance from a row with no direction to every centre, under cosine."""

    @cached_property
    def extent(self) -> Extent:
        return BYTES if self.rows.dtype == np.uint8 else self.measure()

    @cached_property
    def scales(self) -> Array | None:
        """What brings each row to length 1, if the metric asks for that; 0 for a row of zeros."""
        if not self.metric.unit_rows:
            return None
        xp, plain = self.xp, type(self)(self.rows, None, SQUARED_EUCLIDEAN)
        origin, together = xp.zeros((1, self.shape[1])), xp.zeros(self.shape[0], np.int32)
        squares = plain.own_distances(origin, together, SQUARED_EUCLIDEAN)
        return 1 / xp.sqrt(xp.where(squares > 0, squares, np.inf))

    @cached_property
    def weights(self) -> Array | None:
        """Each row's pull on the centres. A row with no direction has none."""
        if self.scales is None or bool(self.scales.all()):
            return self.given_weights
        return (self.scales > 0) * (1.0 if self.given_weights is None else self.given_weights)

    @cached_property
    def sizes(self) -> Sizes:
        weights = ONES if self.weights is None else Extent.of(self.weights)
        if self.scales is None:
            return Sizes(self.extent, weights)
        return Sizes(self.extent, weights, Extent.of(self.scales), not bool(self.scales.all()))

    @cached_property
    def grids(self) -> Grids:
        """Where these rows are a shard, they are given the grids of the whole instead."""
        return self.sizes.grids(self.shape[0])

    def empty_tally(self, k: int) -> Tally:
        return Tally.empty(self.xp, self.grids, k, self.shape[1])

    def squares_about(self, mean: Array) -> np.ndarray:
        """Host limbs of the rows' weighted squared distances to one centre."""
        together = self.xp.zeros(self.shape[0], np.int32)
        squares = self.own_distances(mean, together, SQUARED_EUCLIDEAN)
        return self.limbs(squares, self.weights, together, 1)

    def limbs(self, values: Array, weights: Array | None, labels: Array, k: int) -> np.ndarray:
        """Host limbs of the total, for each label, of one weighted value a row."""
        return self.total_by_label(values if weights is None else values * weights, labels, k)

    def column(self, values: Array) -> "ArrayPasses":
        return type(self)(values[:, None], None, SQUARED_EUCLIDEAN)

    def stored(self, indices: Array | slice, columns: slice = slice(None)) -> Array:
        """Some cells as a dense array, neither converted nor scaled."""
        return self.rows[indices, columns]

    def blocks(self, also_per_row: int = 0) -> Iterator[slice]:
        """Blocks whose cells, and ``also_per_row`` more for each row, fit the workspace."""
        return slices(self.shape[0], self.block_cells // (self.shape[1] + also_per_row))

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        """Run tasks that write to separate places, in any order."""
        for block in blocks:
            task(block)

    def _table(self, block: slice, centers: Array) -> Array:
        table = self.distances(block, centers)
        if self.scales is None:
            return table
        return self.xp.where(self.scales[block, None] > 0, table, self.RIGHT_ANGLE)

    def _stack(self, f: Callable[[slice], Array], blocks: Iterator[slice]) -> Array:
        first = f(next(blocks))
        stacked = self.xp.empty((self.shape[0], *first.shape[1:]), first.dtype)
        stacked[: len(first)] = first

        def fill(block: slice) -> None:
            stacked[block] = f(block)

        self.each(fill, blocks)
        return stacked

"""Rows that lie in one array."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.array.medians import medians_by_counting, medians_by_sorting
from gpukmeans.backends.array.nearest import nearest_centers
from gpukmeans.backends.array.partition import ArrayPartition
from gpukmeans.core.arrays import Array, namespace, slices, to_host
from gpukmeans.core.caching import cached_property
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.points import Additive
from gpukmeans.core.step import Rule, State, step
from gpukmeans.core.sums import BYTES, ONES, Extent, Tally, grid_for, join, split

_HOST_BLOCK_CELLS = 1 << 19
_DEVICE_BLOCK_CELLS = 1 << 24  # Each call costs a launch, so a GPU wants fewer, larger blocks.


def significant(variance: float) -> float:
    """Its first 20 binary digits, on which a quick pass and the exact ones nearly always agree."""
    fraction, exponent = math.frexp(variance)
    return math.ldexp(round(fraction * 2**20), exponent - 20)


class ArrayPoints:
    """Implements ``core.points.Points``, a block of rows at a time."""

    def __init__(self, rows: Array, weights: Array | None, metric: Metric) -> None:
        self.rows = rows
        self.given_weights = weights
        self.metric = metric
        self.shape: tuple[int, int] = rows.shape
        self.xp = namespace(rows)
        self.device = "cpu" if self.xp is np else f"cuda:{rows.device.id}"
        self.block_cells = _HOST_BLOCK_CELLS if self.xp is np else _DEVICE_BLOCK_CELLS

    # The passes over the rows. These are what a tuned backend overrides.

    def measure(self) -> Extent:
        return functools.reduce(operator.or_, (Extent.of(self.rows[s]) for s in self.blocks()))

    def nearest_labels(self, centers: Array) -> Array:
        """Each row's nearest centre as int32, in an array that the next call may overwrite."""
        labels = self.xp.empty(self.shape[0], np.int32)
        for block in self.blocks(len(centers)):
            labels[block] = nearest_centers(self.take(block), centers, self.metric)
        return labels

    def own_distances(self, centers: Array, labels: Array, metric: Metric) -> Array:
        """The reference distance from each row to the centre that its label names."""
        return self._stack(lambda s: metric.between_pairs(self.take(s), centers[labels[s]]))

    def distances(self, block: slice, centers: Array) -> Array:
        """The reference distance from each row of a block to each centre."""
        return self.metric.between_all(self.take(block), centers)

    def sum_rows(self, labels: Array, k: int) -> Tally:
        """The tally of ``k`` clusters, in arrays that the next call may overwrite."""
        xp, weights = self.xp, self.weights
        tally = self.empty_tally(k)
        for block in self.blocks():
            rows = self.take(block)
            weight = xp.ones(len(rows)) if weights is None else weights[block]
            for limb, piece in enumerate(split(rows * weight[:, None], self.grid)):
                xp.add.at(tally.sums[limb], labels[block], piece)
            for limb, piece in enumerate(split(weight, self.weight_grid)):
                xp.add.at(tally.weights[limb], labels[block], piece)
        return tally

    def medians(self, labels: Array, k: int) -> Array:
        """Each cluster's median in each column, or anything finite if it holds no weight."""
        # Counting pays where the table of counts is no larger than the data.
        if self.rows.dtype == np.uint8 and 256 * k <= self.shape[0]:
            return medians_by_counting(self, labels, k)
        return medians_by_sorting(self, labels, k)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        return step(self, state, rule)

    def costs(self) -> ArrayCosts:
        return ArrayCosts(self)

    # The rest of the seam, built on those passes.

    @cached_property
    def extent(self) -> Extent:
        return BYTES if self.rows.dtype == np.uint8 else self.measure()

    def first_nonfinite(self) -> tuple[int, int, float]:
        for block in self.blocks():
            cells = self.stored(block).astype(np.float64)
            if not bool((finite := self.xp.isfinite(cells)).all()):
                break
        row, column = divmod(int(finite.argmin()), self.shape[1])
        return block.start + row, column, float(cells[row, column])

    def holds_weight(self) -> bool:
        return self.weights is None or bool(self.weights.any())

    def variance(self) -> float:
        together = self.xp.zeros(self.shape[0], np.int32)
        tally = self.sum_rows(together, 1)
        weight = float(join(tally.weights)[0])
        squares = self.own_distances(tally.means()[0], together, SQUARED_EUCLIDEAN)
        total = float(self.totals(squares, self.weights, together, 1)[0])
        return significant(total / weight / self.shape[1])

    def partition(self, centers: Array) -> ArrayPartition:
        return ArrayPartition(self, centers, self.nearest_labels(centers))

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        n_held, chances = self.shape[0], None
        if self.weights is not None:
            held, chances = self._chances
            n_held = len(held)
        drawn = rng.choice(n_held, count if replace else min(count, n_held), replace, chances)
        return np.resize(drawn if chances is None else held[drawn], count)

    def take(self, indices: Array | slice) -> Array:
        rows = self.stored(indices).astype(np.float64, copy=False)
        return rows if self.scales is None else rows * self.scales[indices][:, None]

    def subset(self, indices: Array | slice, weights: Array | None = None) -> Self:
        return type(self)(self.rows[indices], weights, self.metric)

    def map_distances(self, centers: Array, f: Callable[[Array], Array]) -> Array:
        def of_block(block: slice) -> Array:
            table = self.distances(block, centers)
            if self.scales is not None:
                table = self.xp.where(self.scales[block, None] > 0, table, self.RIGHT_ANGLE)
            return f(table)

        return self._stack(of_block, len(centers))

    def map(self, f: Callable[[Array], Array], dtype: type | None = np.float64) -> Array:
        return self._stack(lambda block: f(self._block(block, dtype)))

    def reduce(
        self, f: Callable[[Array, slice], Additive], dtype: type | None = np.float64
    ) -> Additive:
        return functools.reduce(operator.add, (f(self._block(s, dtype), s) for s in self.blocks()))

    # What the passes share.

    RIGHT_ANGLE = 2.0
    """The reference distance from a row with no direction to every centre, under cosine."""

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
    def grid(self) -> np.ndarray:
        scaled = ONES if self.scales is None else Extent.of(self.scales)
        extent = self.extent * scaled
        if self.scales is not None:
            extent = Extent(2.0, extent.smallest)  # No cell of a unit row is much above 1.
        return grid_for(extent * self._weight_extent, self.shape[0])

    @cached_property
    def weight_grid(self) -> np.ndarray:
        return grid_for(self._weight_extent, self.shape[0])

    def empty_tally(self, k: int) -> Tally:
        sums = self.xp.zeros((len(self.grid), k, self.shape[1]))
        return Tally(sums, self.xp.zeros((len(self.weight_grid), k)))

    def totals(self, values: Array, weights: Array | None, labels: Array, k: int) -> Array:
        """The exact total, for each label, of one weighted value a row."""
        column = self.column(values if weights is None else values * weights)
        return join(column.sum_rows(labels, k).sums)[:, 0]

    def column(self, values: Array) -> "ArrayPoints":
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

    def _block(self, block: slice, dtype: type | None) -> Array:
        if dtype is None:
            return self.rows[block]
        rows = self.stored(block) if self.scales is None else self.take(block)
        return rows.astype(dtype, copy=False)

    def _stack(self, f: Callable[[slice], Array], also_per_row: int = 0) -> Array:
        blocks = self.blocks(also_per_row)
        first = f(next(blocks))
        stacked = self.xp.empty((self.shape[0], *first.shape[1:]), first.dtype)
        stacked[: len(first)] = first

        def fill(block: slice) -> None:
            stacked[block] = f(block)

        self.each(fill, blocks)
        return stacked

    @cached_property
    def _weight_extent(self) -> Extent:
        return ONES if self.weights is None else Extent.of(self.weights)

    @cached_property
    def _chances(self) -> tuple[np.ndarray, np.ndarray]:
        weights = to_host(self.weights)
        chances = weights / weights.sum()
        held = np.flatnonzero(chances)
        return held, chances[held]

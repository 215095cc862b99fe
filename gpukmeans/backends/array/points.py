"""The rest of the backend protocol, built on the passes."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.array.partition import ArrayPartition
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.array.sampling import Sampler
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.points import Parts, add_parts
from gpukmeans.core.step import Rule, State, step
from gpukmeans.core.sums import (
    Tally,
    join,
    round_limbs,
)
from gpukmeans.support.caching import cached_property


def significant(variance: float) -> float:
    """Its first 20 binary digits, on which a quick pass and the exact ones nearly always agree."""
    fraction, exponent = math.frexp(variance)
    return math.ldexp(round(fraction * 2**20), exponent - 20)


class ArrayPoints(ArrayPasses):
    """Implements ``core.points.Points``."""

    partition_type = ArrayPartition

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        return step(self, state, rule)

    def costs(self) -> ArrayCosts:
        return ArrayCosts(self)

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
        tally = self.sum_rows(self.xp.zeros(self.shape[0], np.int32), 1)
        tally = Tally(to_host(tally.sums), to_host(tally.weights))  # It spares a GPU compilation.
        total = round_limbs([self.squares_about(self.xp.asarray(tally.means()[0]))])[0]
        return significant(total / float(join(tally.weights)[0]) / self.shape[1])

    def partition(self, centers: Array, labels: np.ndarray | None = None) -> ArrayPartition:
        given = None if labels is None else self.xp.array(labels)
        return self.partition_type(self, centers, given)

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        return self._sampler.sample(count, rng, replace)

    def stored_rows(self, indices: np.ndarray) -> Array:
        return self.stored_block(self.xp.asarray(indices))

    def map(self, f: Callable[[Array], Array]) -> Array:
        return self._stack(lambda block: f(self.stored_block(block)), self.stored_blocks())

    def reduce(
        self, f: Callable[[Array, np.ndarray], Parts], groups: np.ndarray | None, cells: int
    ) -> Parts:
        groups = np.broadcast_to(np.uint8(0), self.shape[0]) if groups is None else groups
        parts = (f(self.stored_block(block), groups[block]) for block in self.stored_blocks(cells))
        return tuple(map(to_host, functools.reduce(add_parts, parts)))

    def stored_blocks(self, cells: int = 0) -> Iterator[slice]:
        return slices(self.shape[0], max(cells, self.block_cells) // self.shape[1])

    def stored_block(self, block: Array | slice) -> Array:
        return self.rows[block]

    @cached_property
    def host_weights(self) -> np.ndarray | None:
        return None if self.weights is None else to_host(self.weights)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.shape[0], self.host_weights)

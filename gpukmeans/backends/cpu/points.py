"""Dense rows in host memory."""

import sys
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cpu import steps
from gpukmeans.backends.cpu.centred import CpuCentred
from gpukmeans.backends.cpu.extent import extent_of
from gpukmeans.backends.cpu.float32_distances import float32_distances
from gpukmeans.backends.cpu.limbs import count_labels, total_by_label
from gpukmeans.backends.cpu.medians import RunningMedians, count_digits
from gpukmeans.backends.cpu.reference import all_distances, own_distances
from gpukmeans.backends.cpu.search import ranking
from gpukmeans.backends.cpu.search.assigner import Assigner
from gpukmeans.backends.cpu.search.brute_force import BruteForceAssigner, Scratch
from gpukmeans.backends.cpu.search.shortlist import shortlist
from gpukmeans.backends.cpu.seeding.costs import CpuCosts, SeedingCache
from gpukmeans.backends.cpu.stack import label_stack
from gpukmeans.backends.cpu.steps import AnyAssigner
from gpukmeans.backends.cpu.storage import ABSENT, KernelData, for_kernels
from gpukmeans.backends.cpu.sums import RunningSums
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.variance import variance_limits
from gpukmeans.backends.threads import for_each, take_rows
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import is_bfloat16, slices
from gpukmeans.core.centred import centred_for
from gpukmeans.core.metric import Metric
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.radix import Question
from gpukmeans.core.step import Rule, State, means, unit_means
from gpukmeans.core.sums import Extent, Tally
from gpukmeans.support.caching import cached_property

_FEW_ROWS = 32
# Up to these numbers of terms, brute force is as fast as setting up a filter, or as one step with
# it. That speeds jobs made of many small fits, and spares a small job seconds of compilation.
_BRUTE_FORCE_ONCE, _BRUTE_FORCE_OFTEN = 1_000_000, 40_000
_CENTERS_FOR_A_GUESS = 8
_MOST_RANKS = 32


class CpuPoints(ArrayPoints):
    converts_rows = False
    """Whether kernels get a copy of unusual rows, however many, in a usual type and layout."""

    _assigner: AnyAssigner | None = None
    _sums: RunningSums | None = None
    _medians: RunningMedians | None = None

    @cached_property
    def kernel_data(self) -> KernelData:
        scales, weights = (ABSENT if each is None else each for each in (self.scales, self.weights))
        return for_kernels(self.rows, self.converts_rows), scales, weights

    @cached_property
    def _seeding_cache(self) -> SeedingCache:
        return SeedingCache(self, self.kernel_data)

    def measure(self) -> Extent:
        rows = self.rows
        is_float = rows.dtype.char in "efd" or is_bfloat16(rows.dtype)
        if is_float and rows.dtype.isnative and rows.flags.forc:
            return extent_of(rows.ravel("K"))
        return super().measure()

    def subset(self, indices: np.ndarray | slice, weights: np.ndarray | None = None) -> Self:
        flags = self.rows.flags
        if isinstance(indices, slice) or not (flags.c_contiguous and flags.aligned):
            return super().subset(indices, weights)
        return type(self)(take_rows(self.rows, indices), weights, self.metric)

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        return steps.label(self.kernel_data, self._assigner_for(centers, once=True), centers)

    def label_stack(self, centers: np.ndarray, wanted: np.ndarray, labels: np.ndarray) -> None:
        scratch = Scratch.of(self.metric.is_l2, self.shape[1])
        label_stack(*self.kernel_data[:2], centers, wanted, scratch, labels)

    def own_distances(self, centers: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
        (n_rows, n_columns), (rows, scales, _) = self.shape, self.kernel_data
        out = np.empty(n_rows)

        def task(part: slice) -> None:
            own_distances(rows, scales, part.start, centers, labels[part], metric.is_l2, out[part])

        for_each(task, row_ranges(n_rows, 8 * (n_columns + 4)))
        return out

    def distances(self, block: slice, centers: np.ndarray) -> np.ndarray:
        rows, scales, _ = self.kernel_data
        return all_distances(rows, scales, block, centers, self.metric.is_l2)

    def map_distances(self, centers: np.ndarray, f: Callable[..., np.ndarray]) -> np.ndarray:
        is_small = self.rows.size * len(centers) <= _BRUTE_FORCE_ONCE
        if is_small or not (isinstance(f, InFloat32) and self.metric.is_l2):
            return super().map_distances(centers, f)
        table, ambiguous = float32_distances(*self.kernel_data[:2], centers, f.conversion)
        for part in slices(len(ambiguous), 8 * self.block_cells // (self.shape[1] + len(centers))):
            rows = ambiguous[part]
            table[rows] = ArrayPoints.map_distances(self.subset(rows), centers, f)
        return table

    def ranked(self, centers: np.ndarray, n: int) -> np.ndarray:
        (n_rows, n_columns), k, is_l2 = self.shape, len(centers), self.metric.is_l2
        if n > _MOST_RANKS or k < 3 * n or n_rows * k * (n_columns + 2) <= _BRUTE_FORCE_ONCE:
            return super().ranked(centers, n)
        found, ambiguous = ranking.ranked(*self.kernel_data[:2], is_l2, self.take, centers, n)
        for part in slices(len(ambiguous), self.block_cells // n_columns):
            found[ambiguous[part]] = ArrayPoints.ranked(self.subset(ambiguous[part]), centers, n)
        return found

    def shortlist(
        self, centers: np.ndarray, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        asked = centers, prices, labels, margins
        return shortlist(*self.kernel_data[:2], self.metric, self.take, *asked)

    def sum_rows(self, labels: np.ndarray, k: int) -> Tally:
        return self._sums_for(k).update(labels)

    def medians(self, labels: np.ndarray, k: int) -> np.ndarray:
        if self._medians is None or self._medians.k != k:
            self._medians = RunningMedians(self, self.kernel_data, k)
        return self._medians.update(self, labels)

    def count_digits(self, labels: np.ndarray, question: Question) -> np.ndarray:
        if self.rows.dtype != question.keys.dtype or not self.rows.flags.aligned:
            return super().count_digits(labels, question)
        return count_digits(self, self.kernel_data[2], labels, question)

    count_labels, total_by_label = staticmethod(count_labels), staticmethod(total_by_label)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        """Steps to the means run fused, in ``steps``. Other updates use ``core.step``."""
        centers, limit = state.centers.copy(), min(limit, sys.maxsize)
        search = self._assigner_for(centers, once=False)
        if rule.update is not (unit_means if self.metric.unit_rows else means):
            return super().advance(state, rule, limit)
        accumulators = self._sums_for(len(centers)).accumulators
        n_steps, status = steps.take_steps(
            self.kernel_data, search, accumulators, centers, rule.tolerance, limit
        )
        return State(centers, state.n_iter + n_steps, status)

    def variance(self) -> float:
        low, high = map(significant, variance_limits(self.kernel_data))
        return low if low == high else super().variance()

    def costs(self) -> CpuCosts:
        return CpuCosts(self, self._seeding_cache)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    def _assigner_for(self, centers: np.ndarray, once: bool) -> AnyAssigner:
        """The assigner of the last call, with its bounds, or a new one if that does not suit.

        ``once`` is the caller's guess that no other centres will follow. A second call for as many
        centres proves it wrong.
        """
        (n_rows, n_columns), k = self.shape, len(centers)
        last = self._assigner if self._assigner and self._assigner.k == k else None
        once &= last is None
        most_terms = _BRUTE_FORCE_ONCE if once else _BRUTE_FORCE_OFTEN
        is_small = n_rows <= _FEW_ROWS or n_rows * k * (n_columns + 2) <= most_terms
        if last and (is_small or not last.is_for_one_call):
            return last
        self._assigner = last = None  # Free the old bounds before the new ones are made.
        if is_small:
            self._assigner = BruteForceAssigner(self.kernel_data[0], self.metric.is_l2, k)
        else:
            self._assigner = self._new_assigner(centers, once)
        return self._assigner

    def _new_assigner(self, centers: np.ndarray, once: bool) -> Assigner:
        """Where rough labels help the first search, they come from a sample of the centres."""
        search = Assigner(*self.kernel_data[:2], self.metric.is_l2, self.take, centers, once)
        if search.wants_guesses:
            some = centers[::_CENTERS_FOR_A_GUESS].copy()
            guesses = steps.label(self.kernel_data, self._new_assigner(some, once=True), some)
            np.multiply(guesses, _CENTERS_FOR_A_GUESS, out=search.labels)
        return search

    def _sums_for(self, k: int) -> RunningSums:
        if self._sums is None or self._sums.k != k:
            self._sums = RunningSums(self.kernel_data, self.grids, k)
        return self._sums


centred_for.register(CpuPoints, lambda _: CpuCentred)

"""Dense rows in host memory."""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cpu import gram
from gpukmeans.backends.cpu.costs import CpuCosts
from gpukmeans.backends.cpu.extent import extent_of
from gpukmeans.backends.cpu.medians import RunningMedians, count_bytes
from gpukmeans.backends.cpu.reference import CHAINS, all_distances, own_distances
from gpukmeans.backends.cpu.search.assigner import Assigner
from gpukmeans.backends.cpu.steps import take_steps
from gpukmeans.backends.cpu.storage import ABSENT, KernelData, for_kernels
from gpukmeans.backends.cpu.sums import RunningSums
from gpukmeans.backends.cpu.tasks import is_small, row_ranges
from gpukmeans.backends.cpu.variance import variance_limits
from gpukmeans.backends.cpu.vectors import MULTIPLIES_PAIRS
from gpukmeans.backends.threads import for_each
from gpukmeans.core.caching import cached_property
from gpukmeans.core.metric import Metric
from gpukmeans.core.radix import Question
from gpukmeans.core.step import Rule, State, means
from gpukmeans.core.sums import Extent, Tally

_FEW_ROWS = 32
_MOST_STEPS = 64
_PRUNED_SHARE = 0.25


class CpuPoints(ArrayPoints):
    _assigner: Assigner | None = None
    _sums: RunningSums | None = None
    _medians: RunningMedians | None = None

    @cached_property
    def cells(self) -> np.ndarray:
        return for_kernels(self.rows)

    @cached_property
    def kernel_data(self) -> KernelData:
        scales, weights = (ABSENT if each is None else each for each in (self.scales, self.weights))
        return self.cells, scales, weights

    def measure(self) -> Extent:
        rows = self.rows
        if rows.dtype.char in "efd" and rows.dtype.isnative and rows.flags.forc:
            return extent_of(rows.ravel("K"))
        return super().measure()

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        if self.shape[0] > _FEW_ROWS:
            return self._assigner_for(centers).labels(centers)
        # A filter would take longer to set up than this. The distance is the same either way round.
        everyone, rows = slice(0, len(centers)), self.take(slice(None))
        table = all_distances(for_kernels(centers), ABSENT, everyone, rows, self.metric.power)
        return table.argmin(axis=0).astype(np.int32)

    def own_distances(self, centers: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
        (n_rows, n_columns), (rows, scales, _) = self.shape, self.kernel_data
        out = np.empty(n_rows)

        def task(part: slice) -> None:
            terms = np.empty((CHAINS, n_columns))
            span = rows, scales, part.start, part.stop
            own_distances(*span, centers, labels, metric.power, terms, out)

        for_each(task, row_ranges(n_rows, 8 * (n_columns + 4)))
        return out

    def distances(self, block: slice, centers: np.ndarray) -> np.ndarray:
        rows, scales, _ = self.kernel_data
        return all_distances(rows, scales, block, centers, self.metric.power)

    def sum_rows(self, labels: np.ndarray, k: int) -> Tally:
        return self._sums_for(k).update(labels)

    def medians(self, labels: np.ndarray, k: int) -> np.ndarray:
        if self._medians is None or self._medians.k != k:
            self._medians = RunningMedians(self, k)
        return self._medians.update(self, labels)

    def count_bytes(self, labels: np.ndarray, question: Question) -> np.ndarray:
        if self.rows.dtype != question.keys.dtype or not self.rows.flags.aligned:
            return super().count_bytes(labels, question)
        return count_bytes(self, labels, question)

    if MULTIPLIES_PAIRS:
        byte_products = staticmethod(gram.byte_products)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        (n_rows, n_columns), k = self.shape, len(state.centers)
        if rule.update is not means or not is_small(n_rows * k * (n_columns + 4) * _PRUNED_SHARE):
            return super().advance(state, rule, limit)
        centers, assigner = state.centers.copy(), self._assigner_for(state.centers)
        cache = assigner.sieve, assigner.bounds, assigner.scratch(), self._sums_for(k).ledger
        n_steps, status = take_steps(
            *self.kernel_data, *cache, centers, *rule.tolerance, min(limit, _MOST_STEPS)
        )
        return State(centers, state.n_iter + n_steps, status)

    def variance(self) -> float:
        low, high = map(significant, variance_limits(self.kernel_data, self.take(slice(0, 1))[0]))
        return low if low == high else super().variance()

    def costs(self) -> CpuCosts:
        return CpuCosts(self)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    def _assigner_for(self, centers: np.ndarray) -> Assigner:
        if self._assigner is None or self._assigner.k != len(centers):
            self._assigner = None  # Free the old bounds before the new ones are made.
            self._assigner = Assigner(*self.kernel_data[:2], self.metric.power, self.take, centers)
        return self._assigner

    def _sums_for(self, k: int) -> RunningSums:
        if self._sums is None or self._sums.k != k:
            self._sums = RunningSums(self.kernel_data, self.grids.sums, self.grids.weights, k)
        return self._sums

"""Dense rows in host memory."""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cpu import gram, steps
from gpukmeans.backends.cpu.centred import CpuCentred
from gpukmeans.backends.cpu.extent import extent_of
from gpukmeans.backends.cpu.limbs import count_labels, total_by_label
from gpukmeans.backends.cpu.lowering import MULTIPLIES_PAIRS
from gpukmeans.backends.cpu.medians import RunningMedians, count_bytes
from gpukmeans.backends.cpu.reference import all_distances, own_distances
from gpukmeans.backends.cpu.search.assigner import Assigner
from gpukmeans.backends.cpu.search.plain import PlainAssigner
from gpukmeans.backends.cpu.seeding.costs import CpuCosts
from gpukmeans.backends.cpu.storage import ABSENT, KernelData, for_kernels
from gpukmeans.backends.cpu.sums import RunningSums
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.variance import variance_limits
from gpukmeans.backends.threads import for_each
from gpukmeans.core.caching import cached_property
from gpukmeans.core.metric import Metric
from gpukmeans.core.radix import Question
from gpukmeans.core.step import Rule, State, means
from gpukmeans.core.sums import Extent, Tally

_FEW_ROWS = 32
# Terms that take the reference about as long as a filter takes to set up, and to step.
_PLAIN_ONCE, _PLAIN_OFTEN = 1_000_000, 120_000
_CENTERS_FOR_A_GUESS = 8


class CpuPoints(ArrayPoints):
    _assigner: Assigner | PlainAssigner | None = None
    n_scores = 0
    """The distances that steps have taken, which shows what the bounds save."""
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
        return steps.label(self.kernel_data, self._assigner_for(centers, _PLAIN_ONCE), centers)

    def own_distances(self, centers: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
        (n_rows, n_columns), (rows, scales, _) = self.shape, self.kernel_data
        out = np.empty(n_rows)

        def task(part: slice) -> None:
            span = rows, scales, part.start, part.stop
            own_distances(*span, centers, labels, metric.power, out)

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

    count_labels, total_by_label = staticmethod(count_labels), staticmethod(total_by_label)

    centred = CpuCentred

    if MULTIPLIES_PAIRS:
        byte_products = staticmethod(gram.byte_products)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        if rule.update is not means:
            return super().advance(state, rule, limit)
        centers = state.centers.copy()
        search, ledger = (
            self._assigner_for(centers, _PLAIN_OFTEN),
            self._sums_for(len(centers)).ledger,
        )
        if len(ledger.sums) < search.n_threads:  # The centres are too many for sums to each thread.
            return super().advance(state, rule, limit)
        outcome = steps.take_steps(self.kernel_data, search, ledger, centers, rule.tolerance, limit)
        self.n_scores += outcome.n_scores
        return State(centers, state.n_iter + outcome.n_steps, outcome.status)

    def variance(self) -> float:
        low, high = map(significant, variance_limits(self.kernel_data))
        return low if low == high else super().variance()

    def costs(self) -> CpuCosts:
        return CpuCosts(self)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    def _assigner_for(self, centers: np.ndarray, plain_terms: int) -> Assigner | PlainAssigner:
        (n_rows, n_columns), k, power = self.shape, len(centers), self.metric.power
        plain = n_rows <= _FEW_ROWS or n_rows * k * (n_columns + 2) <= plain_terms
        if (last := self._assigner) and last.k == k and (plain or isinstance(last, Assigner)):
            return last
        self._assigner = last = None  # Free the old bounds before the new ones are made.
        self._assigner = (
            PlainAssigner(self.cells, power, k) if plain else self._new_assigner(centers)
        )
        return self._assigner

    def _new_assigner(self, centers: np.ndarray) -> Assigner:
        search = Assigner(*self.kernel_data[:2], self.metric.power, self.take, centers)
        if search.wants_guesses:
            some = centers[::_CENTERS_FOR_A_GUESS].copy()
            guesses = steps.label(self.kernel_data, self._new_assigner(some), some)
            np.multiply(guesses, _CENTERS_FOR_A_GUESS, out=search.labels)
        return search

    def _sums_for(self, k: int) -> RunningSums:
        if self._sums is None or self._sums.k != k:
            self._sums = RunningSums(self.kernel_data, self.grids, k)
        return self._sums

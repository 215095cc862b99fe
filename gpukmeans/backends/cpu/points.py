"""Dense rows in host memory."""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cpu import steps
from gpukmeans.backends.cpu.centred import CpuCentred
from gpukmeans.backends.cpu.extent import extent_of
from gpukmeans.backends.cpu.limbs import count_labels, total_by_label
from gpukmeans.backends.cpu.medians import RunningMedians, count_bytes
from gpukmeans.backends.cpu.reference import all_distances, own_distances
from gpukmeans.backends.cpu.search import ranking
from gpukmeans.backends.cpu.search.assigner import Assigner
from gpukmeans.backends.cpu.search.plain import PlainAssigner
from gpukmeans.backends.cpu.seeding.costs import CpuCosts, Workshop
from gpukmeans.backends.cpu.steps import AnyAssigner
from gpukmeans.backends.cpu.storage import ABSENT, KernelData, for_kernels
from gpukmeans.backends.cpu.sums import NO_LEDGER, RunningSums
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.variance import variance_limits
from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import slices
from gpukmeans.core.centred import centred_for
from gpukmeans.core.metric import Metric
from gpukmeans.core.radix import Question
from gpukmeans.core.step import Rule, State, means
from gpukmeans.core.sums import Extent, Tally
from gpukmeans.support.caching import cached_property

_FEW_ROWS = 32
# Terms that take the reference about as long as a filter takes to set up, and to step.
_PLAIN_ONCE, _PLAIN_OFTEN = 1_000_000, 40_000
_CENTERS_FOR_A_GUESS = 8
_MOST_RANKS = 32


class CpuPoints(ArrayPoints):
    _assigner: AnyAssigner | None = None
    _sums: RunningSums | None = None
    _medians: RunningMedians | None = None
    n_scores = 0
    """The distances that steps have taken, which shows what the bounds save."""

    @cached_property
    def cells(self) -> np.ndarray:
        return for_kernels(self.rows)

    @cached_property
    def kernel_data(self) -> KernelData:
        scales, weights = (ABSENT if each is None else each for each in (self.scales, self.weights))
        return self.cells, scales, weights

    @cached_property
    def workshops(self) -> dict[int, Workshop]:
        """Seeding's space for each number of candidates, which every start uses again."""
        return {}

    def measure(self) -> Extent:
        rows = self.rows
        if rows.dtype.char in "efd" and rows.dtype.isnative and rows.flags.forc:
            return extent_of(rows.ravel("K"))
        return super().measure()

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        return steps.label(self.kernel_data, self._assigner_for(centers, once=True), centers)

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

    def ranked(self, centers: np.ndarray, n: int) -> np.ndarray:
        (n_rows, n_columns), k, is_l2 = self.shape, len(centers), self.metric.is_l2
        if n > _MOST_RANKS or k < 3 * n or n_rows * k * (n_columns + 2) <= _PLAIN_ONCE:
            return super().ranked(centers, n)
        found, unsure = ranking.ranked(*self.kernel_data[:2], is_l2, self.take, centers, n)
        for part in slices(len(unsure), self.block_cells // n_columns):
            found[unsure[part]] = ArrayPoints.ranked(self.subset(unsure[part]), centers, n)
        return found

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

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        centers = state.centers.copy()
        search = self._assigner_for(centers, once=False)
        ledger = self._sums_for(len(centers)).ledger if rule.update is means else NO_LEDGER
        if len(ledger.sums) < search.n_threads:  # Each thread needs sums of its own.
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

    def _assigner_for(self, centers: np.ndarray, once: bool) -> AnyAssigner:
        """``once`` is the caller's guess. A second call for as many centres proves it wrong."""
        (n_rows, n_columns), k = self.shape, len(centers)
        last = self._assigner if self._assigner and self._assigner.k == k else None
        once &= last is None
        terms = n_rows * k * (n_columns + 2)
        plain = n_rows <= _FEW_ROWS or terms <= (_PLAIN_ONCE if once else _PLAIN_OFTEN)
        if last and (plain or not last.is_makeshift):
            return last
        self._assigner = last = None  # Free the old bounds before the new ones are made.
        if plain:
            self._assigner = PlainAssigner(self.cells, self.metric.is_l2, k)
        else:
            self._assigner = self._new_assigner(centers, once)
        return self._assigner

    def _new_assigner(self, centers: np.ndarray, once: bool) -> Assigner:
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

"""Sparse rows in host memory."""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.cpu.limbs import count_labels, total_by_label
from gpukmeans.backends.cpu.points import CpuPoints
from gpukmeans.backends.cpu.sparse.costs import CpuSparseCosts
from gpukmeans.backends.cpu.sparse.means import move_to_means
from gpukmeans.backends.cpu.sparse.reference import Cells, fill_distances, masses_of, weigh_rows
from gpukmeans.backends.cpu.sparse.search import Search
from gpukmeans.backends.cpu.sparse.sieve import new_sieve, work_per_row
from gpukmeans.backends.cpu.sparse.sums import SparseSums
from gpukmeans.backends.cpu.storage import ABSENT
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse import SparsePoints
from gpukmeans.backends.sparse.reference import Masses
from gpukmeans.backends.threads import for_each
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Rule, State, means, unit_means
from gpukmeans.core.sums import Tally, join
from gpukmeans.support.caching import cached_property


class CpuSparsePoints(SparsePoints):
    _sums: SparseSums | None = None

    @cached_property
    def cells(self) -> Cells:
        rows = self.rows
        stored = (
            rows.indptr.view(),
            rows.indices.view(f"u{rows.indices.itemsize}"),
            rows.data.view(),
        )
        for each in stored:
            each.flags.writeable = False  # Writable arrays would be types of their own.
        scales, weights = (ABSENT if each is None else each for each in (self.scales, self.weights))
        cells = Cells(*stored, scales, weights, rows.longest, np.empty(len(rows)))
        weigh_rows(cells, self.metric.is_l2)
        return cells

    def weigh(self, centers: np.ndarray, metric: Metric) -> Masses:
        return masses_of(centers, metric.is_l2)

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        is_l2 = self.metric.is_l2
        return Search(self.cells, new_sieve(masses_of(centers, is_l2), is_l2)).labels()

    def own_distances(self, centers: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
        cells, is_l2 = self.cells, metric.is_l2
        masses, out = masses_of(centers, is_l2), np.empty((len(labels), 1))

        def task(s: slice) -> None:
            fill_distances(
                cells, s.start, masses, labels[s], is_l2, np.empty(cells.longest), out[s]
            )

        for_each(task, row_ranges(len(labels), work_per_row(cells, 1)))
        return out[:, 0]

    def distances_to(self, block: slice, masses: Masses) -> np.ndarray:
        out = np.empty((block.stop - block.start, len(masses.centers)))
        first, terms = np.zeros(len(out), np.int32), np.empty(self.cells.longest)
        fill_distances(self.cells, block.start, masses, first, self.metric.is_l2, terms, out)
        return out

    def sum_rows(self, labels: np.ndarray, k: int) -> Tally:
        sums = self._running_sums(k)
        sums.update(labels)
        return sums.tally

    count_labels, total_by_label = staticmethod(count_labels), staticmethod(total_by_label)

    def run_steps(self, state: State, rule: Rule, limit: int) -> State:
        if rule.update not in (means, unit_means):
            return super().run_steps(state, rule, limit)
        centers, k, is_l2 = state.centers.copy(), len(state.centers), self.metric.is_l2
        sieve, sums = new_sieve(masses_of(centers, is_l2), is_l2), self._running_sums(k)
        status, done, unit = RUNNING, 0, rule.update is unit_means
        search = Search(self.cells, sieve)
        while status == RUNNING and done < limit:
            touched = sums.update(search.labels())
            if not (join(sums.tally.weights) > 0).all():
                status = EMPTY_CLUSTER
                break
            # After the first step, a cluster that keeps its rows is at its mean already.
            changed = touched if done else np.arange(k)
            moves, settled = move_to_means(sieve, sums.tally, changed, unit, rule.tolerance)
            search.allow_for(moves)
            status, done = CONVERGED if settled else RUNNING, done + 1
        return State(centers, state.n_iter + done, np.asarray(status, np.int64))

    def costs(self) -> CpuSparseCosts:
        return CpuSparseCosts(self)

    def column(self, values: np.ndarray) -> CpuPoints:
        return CpuPoints(values[:, None], None, SQUARED_EUCLIDEAN)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    def _running_sums(self, k: int) -> SparseSums:
        if self._sums is None or self._sums.k != k:
            self._sums = None  # Free the old sums before the new ones are made.
            self._sums = SparseSums(
                self.cells, (self.grids.sums, self.grids.weights), self.empty_tally(k)
            )
        return self._sums

"""Sparse rows in host memory."""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.cpu.limbs import count_labels, total_by_label
from gpukmeans.backends.cpu.points import CpuPoints
from gpukmeans.backends.cpu.sparse.costs import CpuSparseCosts
from gpukmeans.backends.cpu.sparse.filter import new_filter, work_per_row
from gpukmeans.backends.cpu.sparse.hamerly import HamerlySearch
from gpukmeans.backends.cpu.sparse.means import move_to_means
from gpukmeans.backends.cpu.sparse.reference import Csr, fill_distances, fill_row_norms, norms_of
from gpukmeans.backends.cpu.sparse.sums import SparseSums
from gpukmeans.backends.cpu.storage import ABSENT
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.sparse import SparsePoints
from gpukmeans.backends.sparse.reference import CenterNorms
from gpukmeans.backends.threads import for_each
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Rule, State, means, unit_means
from gpukmeans.core.sums import Tally, join
from gpukmeans.support.caching import cached_property


class CpuSparsePoints(SparsePoints):
    _sums: SparseSums | None = None

    @cached_property
    def csr(self) -> Csr:
        rows = self.rows
        stored = (
            rows.indptr.view(),
            rows.indices.view(f"u{rows.indices.itemsize}"),
            rows.data.view(),
        )
        for each in stored:
            each.flags.writeable = False  # Writable arrays would be types of their own.
        scales, weights = (ABSENT if each is None else each for each in (self.scales, self.weights))
        csr = Csr(*stored, scales, weights, rows.longest, np.empty(len(rows)))
        fill_row_norms(csr, self.metric.is_l2)
        return csr

    def center_norms(self, centers: np.ndarray, metric: Metric) -> CenterNorms:
        return norms_of(centers, metric.is_l2)

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        is_l2 = self.metric.is_l2
        return HamerlySearch(self.csr, new_filter(norms_of(centers, is_l2), is_l2)).labels()

    def own_distances(self, centers: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
        csr, is_l2 = self.csr, metric.is_l2
        norms, out = norms_of(centers, is_l2), np.empty((len(labels), 1))

        def task(s: slice) -> None:
            fill_distances(csr, s.start, norms, labels[s], is_l2, np.empty(csr.longest), out[s])

        for_each(task, row_ranges(len(labels), work_per_row(csr, 1)))
        return out[:, 0]

    def distances_to(self, block: slice, norms: CenterNorms) -> np.ndarray:
        out = np.empty((block.stop - block.start, len(norms.centers)))
        first, terms = np.zeros(len(out), np.int32), np.empty(self.csr.longest)
        fill_distances(self.csr, block.start, norms, first, self.metric.is_l2, terms, out)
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
        filter_, sums = new_filter(norms_of(centers, is_l2), is_l2), self._running_sums(k)
        status, done, unit = RUNNING, 0, rule.update is unit_means
        search = HamerlySearch(self.csr, filter_)
        while status == RUNNING and done < limit:
            touched = sums.update(search.labels())
            if not (join(sums.tally.weights) > 0).all():
                status = EMPTY_CLUSTER
                break
            # After the first step, a cluster that keeps its rows is at its mean already.
            changed = touched if done else np.arange(k)
            drift, converged = move_to_means(filter_, sums.tally, changed, unit, rule.tolerance)
            search.loosen(drift)
            status, done = CONVERGED if converged else RUNNING, done + 1
        return State(centers, state.n_iter + done, np.asarray(status, np.int64))

    def costs(self) -> CpuSparseCosts:
        return CpuSparseCosts(self, self.csr)

    def column(self, values: np.ndarray) -> CpuPoints:
        return CpuPoints(values[:, None], None, SQUARED_EUCLIDEAN)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    def _running_sums(self, k: int) -> SparseSums:
        if self._sums is None or self._sums.k != k:
            self._sums = None  # Free the old sums before the new ones are made.
            self._sums = SparseSums(self.csr, self.grids, self.empty_tally(k))
        return self._sums

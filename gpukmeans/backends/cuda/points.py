"""Dense rows in a GPU's memory. Call its passes with that GPU as the current device."""

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.medians import medians_by_sorting
from gpukmeans.backends.cuda import selftest
from gpukmeans.backends.cuda.accumulators import RunningHistograms, RunningSums
from gpukmeans.backends.cuda.assigner import Assigner, Plan
from gpukmeans.backends.cuda.costs import CudaCosts
from gpukmeans.backends.cuda.launch import ceil_div
from gpukmeans.backends.cuda.normalization import FilterRows, Normalization
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.backends.cuda.step_graph import StepGraph
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import Rule, State, means, step, unit_means
from gpukmeans.core.sums import Extent, Tally
from gpukmeans.support.caching import cached_property

_TALLEST_GRID = 65_535
_LEAST_NORMAL_FLOAT32 = 2.0**-126


class CudaPoints(ArrayPoints):
    _assigner: Assigner | None = None
    _sums: RunningSums | None = None
    _histograms: RunningHistograms | None = None
    _graph: StepGraph | None = None

    def measure(self) -> Extent:
        selftest.require(self, selftest.extent)
        rows, found = KernelRows(self.rows, None, False), self.xp.zeros(2, np.uint64)
        threads = min(ceil_div(self.rows.size, 8), 2048 * rows.multiprocessors)
        rows.kernel("rows.cu", "measure").over(threads, 256, *rows.arguments(), found)
        bits = to_host(found)
        bits[1] = ~bits[1] if bits[1] else np.float64(np.inf).view(np.uint64)
        return Extent.of_dtype(self.rows.dtype, *bits.view(np.float64).tolist())

    def take(self, indices: Array | slice) -> Array:
        # CuPy's own conversion would flush float32's subnormals to zero.
        selftest.require(self, selftest.rows)
        rows = self._kernel_rows
        if isinstance(indices, slice):
            scales = (
                None if rows.scales is None else self.xp.ascontiguousarray(rows.scales[indices])
            )
            rows = rows._replace(cells=rows.cells[indices], scales=scales)
            listed, count = None, len(rows.cells)
        else:
            listed = self.xp.ascontiguousarray(self.xp.asarray(indices), np.int64)
            count = len(listed)
        out = self.xp.empty((count, self.shape[1]))
        rows.kernel("rows.cu", "take").over(out.size, 256, *rows.arguments(), listed, count, out)
        return out

    def nearest_labels(self, centers: Array) -> Array:
        return self._assigner_for(len(centers)).assign(self.xp.ascontiguousarray(centers))

    def own_distances(self, centers: Array, labels: Array, metric: Metric) -> Array:
        selftest.require(self, selftest.own_distances)
        out, rows = self.xp.empty(self.shape[0]), self._kernel_rows
        owners = self.xp.ascontiguousarray(centers), self._as_labels(labels), metric.is_l2
        rows.kernel("rows.cu", "own_distances").over(len(out), 128, *rows.arguments(), *owners, out)
        return out

    def distances(self, block: slice, centers: Array) -> Array:
        selftest.require(self, selftest.distances)
        rows, k = self._kernel_rows, len(centers)
        out = self.xp.empty((len(rows.cells[block]), k))
        blocks = ceil_div(len(out), 128), min(ceil_div(k, 16), _TALLEST_GRID)
        between = *rows.arguments(block), self.xp.ascontiguousarray(centers), k
        rows.differences_kernel("distances")(blocks, 128, *between, out)
        return out

    def sum_rows(self, labels: Array, k: int) -> Tally:
        return self._sums_for(k).update(self._as_labels(labels))

    def count_labels(self, labels: Array, k: int) -> Array:
        # CuPy's bincount compiles for seconds. A tally's weight is a count.
        zeros = self.column(self.xp.broadcast_to(self.xp.zeros(1), (len(labels),)))
        zeros.extent = Extent(0.0, np.inf)
        return self.xp.asarray(to_host(zeros.sum_rows(labels, k).weights[0]).astype(np.int64))

    def medians(self, labels: Array, k: int) -> Array:
        (n_rows, n_columns), labels = self.shape, self._as_labels(labels)
        width = self.block_cells // (256 * k * len(self.grids.weights))
        if self.rows.dtype == np.float32 and self.extent.smallest < _LEAST_NORMAL_FLOAT32:
            widened = _Widened(self.rows, self.weights, SQUARED_EUCLIDEAN)
            widened.grids = self.grids
            return medians_by_sorting(widened, labels, k)
        if self.rows.dtype != np.uint8 or not width:
            return medians_by_sorting(self, labels, k)
        selftest.require(self, selftest.medians)
        if width >= n_columns:
            if self._histograms is None or self._histograms.k != k:
                self._histograms = RunningHistograms(self.rows, self.weights, self.grids, k)
            return self._histograms.medians(labels)
        if 256 * k > 8 * n_rows:  # The histograms would be nearly all zeros.
            return medians_by_sorting(self, labels, k)
        slabs = [
            RunningHistograms(self.rows[:, slab], self.weights, self.grids, k).medians(labels)
            for slab in slices(n_columns, width)
        ]
        return self.xp.concatenate(slabs, axis=1)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        if rule.update not in (means, unit_means):
            return step(self, state, rule)
        selftest.require(self, selftest.steps, rule.update)
        k = len(state.centers)
        parts = self._assigner_for(k), self._sums_for(k), rule
        if self._graph is None or self._graph.parts != parts:
            self._graph = StepGraph(self._kernel_rows, *parts)
        return self._graph.advance(state, limit)

    def costs(self) -> CudaCosts:
        selftest.require(self, selftest.seeds)
        return CudaCosts(self, self._rows_as_float32)

    # What the passes share. No part is given the points, so their memory goes as soon as they do.

    def new_assigner(self, k: int, plan: Plan) -> Assigner:
        rows = self._rows_as_float16 if plan.uses_tensor_cores else self._rows_as_float32
        return Assigner(rows, k, plan)

    @cached_property
    def _kernel_rows(self) -> KernelRows:
        return KernelRows(self.rows, self.scales, self.metric.is_l2)

    @cached_property
    def _normalization(self) -> Normalization:
        return Normalization.of(self, self._kernel_rows)

    @cached_property
    def _rows_as_float16(self) -> FilterRows:
        return FilterRows.of(self._kernel_rows, self._normalization, as_float16=True)

    @cached_property
    def _rows_as_float32(self) -> FilterRows:
        return FilterRows.of(self._kernel_rows, self._normalization, as_float16=False)

    def _assigner_for(self, k: int) -> Assigner:
        if self._assigner is None or self._assigner.k != k:
            self._assigner = self._graph = None  # Free the old workspace first.
            plan = Plan.choose(self._kernel_rows, k)
            selftest.require(self, selftest.labels, plan)
            self._assigner = self.new_assigner(k, plan)
        return self._assigner

    def _sums_for(self, k: int) -> RunningSums:
        if self._sums is None or self._sums.k != k:
            self._sums = self._graph = None
            selftest.require(self, selftest.sums)
            self._sums = RunningSums(
                self._kernel_rows, self.weights, self.grids, self.empty_tally(k)
            )
        return self._sums

    def _as_labels(self, labels: Array) -> Array:
        return self.xp.ascontiguousarray(labels, np.int32)


class _Widened(ArrayPoints):
    """Gives its cells in float64, where CuPy's own kernels flush no subnormal."""

    def stored(self, indices: Array | slice, columns: slice = slice(None)) -> Array:
        return CudaPoints(self.rows[:, columns], None, self.metric).take(indices)

"""Dense rows in a GPU's memory. Call its passes with that GPU as the current device."""

import functools
from collections.abc import Callable

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cuda import moments, selftest, tables
from gpukmeans.backends.cuda.accumulators import RunningHistograms, RunningSums
from gpukmeans.backends.cuda.assigner import Assigner, Plan
from gpukmeans.backends.cuda.costs import CudaCosts
from gpukmeans.backends.cuda.driver import describe
from gpukmeans.backends.cuda.launch import real_for
from gpukmeans.backends.cuda.normalization import FilterRows, Normalization
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.backends.cuda.step_graph import StepGraph
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, is_bfloat16, to_host
from gpukmeans.core.metric import Metric
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.radix import Question, medians_by_radix
from gpukmeans.core.step import Rule, State, means, step, unit_means
from gpukmeans.core.sums import Extent, Tally
from gpukmeans.support.caching import cached_property

_DIGIT_BITS = 2, 4  # Wider digits would spare passes, but scatter the atomic additions.


class CudaPoints(ArrayPoints):
    _assigner: Assigner | None = None
    _sums: RunningSums | None = None
    _histograms: RunningHistograms | None = None
    _graph: StepGraph | None = None

    def measure(self) -> Extent:
        selftest.require(self, selftest.extent)
        return moments.extents(KernelRows(self.rows, None, False))[0]

    def variance(self) -> float:
        if self._fits_float32 and self.given_weights is None and not self.metric.unit_rows:
            selftest.require(self, selftest.variance)
            limits = moments.variance_limits(self._kernel_rows, self.normalization)
            if limits and significant(limits[0]) == significant(limits[1]):
                return significant(limits[0])
        return super().variance()

    def stored_block(self, block: Array | slice) -> Array:
        rows = self.rows[block]  # CuPy's support for bfloat16 has gaps.
        return rows.astype(np.float32) if is_bfloat16(rows.dtype) else rows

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
        between = *rows.arguments(block), self.xp.ascontiguousarray(centers), k, out
        rows.metric_kernel("distances.cu", "distances")(
            tables.table_grid(*out.shape), 128, *between
        )
        return out

    def map_distances(self, centers: Array, f: Callable[[Array], Array]) -> Array:
        is_slow = not describe(self.rows.device.id).has_fast_float64
        if not (is_slow and isinstance(f, InFloat32) and self._fits_float32):
            return super().map_distances(centers, f)
        selftest.require(self, selftest.float32_distances)
        return tables.float32_distances(self.rows_as_float32, centers, f.conversion)

    def ranked(self, centers: Array, n: int) -> Array:
        if n > tables.MOST_RANKS:
            return super().ranked(centers, n)
        selftest.require(self, selftest.ranks, n)
        return tables.ranked(self.rows_as_float32, centers, n)

    def shortlist(
        self, centers: Array, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        selftest.require(self, selftest.arcs)
        asked = centers, prices, labels, margins
        return tables.shortlist(self.rows_as_float32, self.metric.cost, *asked)

    def sum_rows(self, labels: Array, k: int) -> Tally:
        return self._sums_for(k).update(self._as_labels(labels))

    def count_labels(self, labels: Array, k: int) -> Array:
        # CuPy's bincount compiles for seconds. A tally's weight is a count.
        zeros = self.column(self.xp.broadcast_to(self.xp.zeros(1), (len(labels),)))
        zeros.extent = Extent(0.0, np.inf)
        return self.xp.asarray(to_host(zeros.sum_rows(labels, k).weights[0]).astype(np.int64))

    def count_digits(self, labels: Array, question: Question) -> Array:
        selftest.require(self, selftest.digits)
        keys, columns, shift, width, prefixes = question
        xp, rows, grid = self.xp, KernelRows(self.rows[:, columns], None, False), self.grids.weights
        prefixes, (_, k, n_columns) = xp.asarray(prefixes, order="C"), prefixes.shape
        counts = xp.zeros((len(grid), 2, k, 1 << width, n_columns))
        rows.kernel("sums.cu", "count_digits").over(
            len(labels) * rows.lanes_per_row,
            256,
            *(*rows.arguments(), self.weights, self._as_labels(labels), k),
            *(xp.asarray(grid), len(grid), keys.flip, keys.flip_if_negative, shift, width),
            *(prefixes, rows.lanes_per_row, counts),
        )
        counts[:, 1] += counts[:, 0] * (prefixes[0] == prefixes[1])[:, None]
        return counts.swapaxes(3, 4)

    def medians(self, labels: Array, k: int) -> Array:
        shape, labels = (k, self.shape[1]), self._as_labels(labels)
        n_counts = len(self.grids.weights) * k * self.shape[1] * 256
        if self.rows.dtype != np.uint8 or n_counts > self.block_cells:
            count = functools.partial(self.count_digits, labels)
            medians, _ = medians_by_radix(count, self.rows.dtype, shape, self.xp, _DIGIT_BITS)
            return self.xp.asarray(medians)
        selftest.require(self, selftest.medians)
        if self._histograms is None or self._histograms.k != k:
            self._histograms = RunningHistograms(self.rows, self.weights, self.grids, k)
        return self._histograms.medians(labels)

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
        return CudaCosts(self, self.rows_as_float32)

    # What the passes share. No part is given the points, so their memory goes as soon as they do.

    def new_assigner(self, k: int, plan: Plan) -> Assigner:
        rows = self._rows_as_float16 if plan.uses_tensor_cores else self.rows_as_float32
        return Assigner(rows, k, plan)

    @property
    def _fits_float32(self) -> bool:
        return real_for(self.rows.dtype) == np.float32

    @cached_property
    def _kernel_rows(self) -> KernelRows:
        return KernelRows(self.rows, self.scales, self.metric.is_l2)

    @cached_property
    def normalization(self) -> Normalization:
        return Normalization.of(self, self._kernel_rows)

    @cached_property
    def _rows_as_float16(self) -> FilterRows:
        return FilterRows.of(self._kernel_rows, self.normalization, as_float16=True)

    @cached_property
    def rows_as_float32(self) -> FilterRows:
        return FilterRows.of(self._kernel_rows, self.normalization, as_float16=False)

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
            self._sums = RunningSums(self._kernel_rows, self.weights, self.grids, k)
        return self._sums

    def _as_labels(self, labels: Array) -> Array:
        return self.xp.ascontiguousarray(labels, np.int32)

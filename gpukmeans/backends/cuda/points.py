"""Dense rows in a GPU's memory. Call its passes with that GPU as the current device."""

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.medians import medians_by_sorting
from gpukmeans.backends.cuda import selftest
from gpukmeans.backends.cuda.assigner import Assigner, Plan
from gpukmeans.backends.cuda.costs import CudaCosts
from gpukmeans.backends.cuda.driver import describe
from gpukmeans.backends.cuda.frame import Frame
from gpukmeans.backends.cuda.launch import (
    Defines,
    Kernel,
    ceil_div,
    cell_defines,
    kernel,
    row_arguments,
)
from gpukmeans.backends.cuda.stepper import Stepper
from gpukmeans.backends.cuda.totals import RunningCounts, RunningSums
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import Rule, State, means, step, unit_means
from gpukmeans.core.sums import Extent, Tally
from gpukmeans.support.caching import cached_property

_TALLEST_GRID = 65_535
_LEAST_NORMAL_SINGLE = 2.0**-126


class CudaPoints(ArrayPoints):
    _assigner: Assigner | None = None
    _sums: RunningSums | None = None
    _counts: RunningCounts | None = None
    _stepper: Stepper | None = None

    def measure(self) -> Extent:
        selftest.require(self, selftest.extent)
        rows, found = self.rows, self.xp.zeros(2, np.uint64)
        threads = min(ceil_div(rows.size, 8), 2048 * self.multiprocessors)
        self.kernel("rows.cu", "measure").over(threads, 256, *row_arguments(rows, None), found)
        bits = to_host(found)
        bits[1] = ~bits[1] if bits[1] else np.float64(np.inf).view(np.uint64)
        return Extent.of_dtype(rows.dtype, *bits.view(np.float64).tolist())

    def take(self, indices: Array | slice) -> Array:
        # CuPy's own conversion would flush float32's subnormals to zero.
        selftest.require(self, selftest.rows)
        if isinstance(indices, slice):
            rows = self.rows[indices]
            scales = (
                None if self.scales is None else self.xp.ascontiguousarray(self.scales[indices])
            )
            listed, count = None, len(rows)
        else:
            rows, scales = self.rows, self.scales
            listed = self.xp.ascontiguousarray(self.xp.asarray(indices), np.int64)
            count = len(listed)
        out = self.xp.empty((count, self.shape[1]))
        wanted = *row_arguments(rows, scales), listed, count
        self.kernel("rows.cu", "take").over(out.size, 256, *wanted, out)
        return out

    def nearest_labels(self, centers: Array) -> Array:
        return self._assigner_for(len(centers)).assign(self.xp.ascontiguousarray(centers))

    def own_distances(self, centers: Array, labels: Array, metric: Metric) -> Array:
        selftest.require(self, selftest.own_distances)
        out, rows = self.xp.empty(self.shape[0]), row_arguments(self.rows, self.scales)
        owners = self.xp.ascontiguousarray(centers), self._as_labels(labels), metric.is_l2
        self.kernel("rows.cu", "own_distances").over(len(out), 128, *rows, *owners, out)
        return out

    def distances(self, block: slice, centers: Array) -> Array:
        selftest.require(self, selftest.distances)
        rows, k = self.rows[block], len(centers)
        scales = None if self.scales is None else self.scales[block]
        out = self.xp.empty((len(rows), k))
        blocks = ceil_div(len(rows), 128), min(ceil_div(k, 16), _TALLEST_GRID)
        between = *row_arguments(rows, scales), self.xp.ascontiguousarray(centers), k
        self.differences("distances")(blocks, 128, *between, out)
        return out

    def sum_rows(self, labels: Array, k: int) -> Tally:
        return self._sums_for(k).update(self._as_labels(labels))

    def medians(self, labels: Array, k: int) -> Array:
        (n_rows, n_columns), labels = self.shape, self._as_labels(labels)
        width = self.block_cells // (256 * k * len(self.grids.weights))
        if self.rows.dtype == np.float32 and self.extent.smallest < _LEAST_NORMAL_SINGLE:
            widened = _Widened(self.rows, self.weights, SQUARED_EUCLIDEAN)
            widened.grids = self.grids
            return medians_by_sorting(widened, labels, k)
        if self.rows.dtype != np.uint8 or not width:
            return medians_by_sorting(self, labels, k)
        selftest.require(self, selftest.medians)
        if width >= n_columns:
            if self._counts is None or self._counts.k != k:
                self._counts = RunningCounts(self, k, slice(None))
            return self._counts.medians(labels)
        if 256 * k > 8 * n_rows:  # The counts would be nearly all zeros.
            return medians_by_sorting(self, labels, k)
        slabs = [RunningCounts(self, k, slab).medians(labels) for slab in slices(n_columns, width)]
        return self.xp.concatenate(slabs, axis=1)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        if rule.update not in (means, unit_means):
            return step(self, state, rule)
        selftest.require(self, selftest.steps, rule.update)
        k = len(state.centers)
        parts = self._assigner_for(k), self._sums_for(k), rule
        if self._stepper is None or self._stepper.parts != parts:
            self._stepper = Stepper(self, *parts)
        return self._stepper.advance(state, limit)

    def costs(self) -> CudaCosts:
        selftest.require(self, selftest.seeds)
        return CudaCosts(self)

    # What the passes share.

    def kernel(self, file: str, name: str, defines: Defines = ()) -> Kernel:
        return kernel(file, name, cell_defines(self.rows.dtype) + defines)

    def differences(self, name: str) -> Kernel:
        return self.kernel("differences.cu", name, (("IS_L2", int(self.metric.is_l2)),))

    @property
    def multiprocessors(self) -> int:
        return describe(self.rows.device.id).multiprocessors

    @property
    def holds_bytes(self) -> bool:
        """Whether the metric sees whole numbers from 0 to 255."""
        return self.rows.dtype == np.uint8 and not self.metric.unit_rows

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self)

    @cached_property
    def sizes_in_halves(self) -> Array:
        return self._size_rows(halves=True)

    @cached_property
    def sizes_in_singles(self) -> Array:
        return self._size_rows(halves=False)

    def _size_rows(self, halves: bool) -> Array:
        n_rows, n_columns = self.shape
        team = min(32, 1 << (n_columns // 8).bit_length())
        sizes = self.xp.empty((n_rows, 2), np.float32)
        seen = *row_arguments(self.rows, self.scales), *self.frame, self.metric.is_l2, halves
        self.kernel("rows.cu", "size_rows").over(n_rows * team, 256, *seen, team, sizes)
        return sizes

    def _assigner_for(self, k: int) -> Assigner:
        if self._assigner is None or self._assigner.k != k:
            self._assigner = self._stepper = None  # Free the old workspace first.
            plan = Plan.choose(self, k)
            selftest.require(self, selftest.labels, plan)
            self._assigner = Assigner(self, k, plan)
        return self._assigner

    def _sums_for(self, k: int) -> RunningSums:
        if self._sums is None or self._sums.k != k:
            self._sums = self._stepper = None
            selftest.require(self, selftest.sums)
            self._sums = RunningSums(self, k)
        return self._sums

    def _as_labels(self, labels: Array) -> Array:
        return self.xp.ascontiguousarray(labels, np.int32)


class _Widened(ArrayPoints):
    """Gives its cells in float64, where CuPy's own kernels flush no subnormal."""

    def stored(self, indices: Array | slice, columns: slice = slice(None)) -> Array:
        return CudaPoints(self.rows[:, columns], None, self.metric).take(indices)

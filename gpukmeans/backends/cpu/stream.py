"""Steps of mini-batch k-means in the kernel of ``steps``, with the bits of ``core.minibatch``."""

import numpy as np

from gpukmeans.backends.cpu.points import CpuPoints
from gpukmeans.backends.cpu.search.assigner import Assigner
from gpukmeans.backends.cpu.steps import take_steps
from gpukmeans.backends.cpu.sums import NOWHERE, Accumulators, new_accumulators
from gpukmeans.core.minibatch import Stream, stream_for
from gpukmeans.core.points import Points
from gpukmeans.core.step import Tolerance


class CpuStream(Stream):
    """It keeps its filter and its sums from batch to batch, so the batches must be of one shape."""

    _search: Assigner | None = None
    _sums: Accumulators | None = None

    def absorb(self, batch: Points, starved_share: float) -> np.ndarray:
        assert isinstance(batch, CpuPoints)
        if self.starved(starved_share).any() or batch.weights is not None:
            return super().absorb(batch, starved_share)
        data, grids = batch.kernel_data, batch.grids
        if self._search is None:
            self._search = Assigner(*data[:2], batch.metric.is_l2, batch.take, self.centers, True)
        if self._sums is None or len(self._sums.grid) != len(grids.sums):
            counted, n_threads = np.empty(batch.shape[0], np.int32), self._search.n_threads
            self._sums = new_accumulators(grids, counted, n_threads, *self.centers.shape)
        self._search.forget_rows()
        sums = self._sums
        sums.grid[:], sums.counted[:], sums.weights[:] = grids.sums, NOWHERE, 0
        take_steps(data, self._search, sums, self.centers, Tolerance.of(0), 1, self.weights)
        return sums.shifts.copy()


stream_for.register(CpuPoints, lambda _: CpuStream)

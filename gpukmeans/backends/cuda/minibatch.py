"""Mini-batch steps whose centres stay on the GPU, with the bits of ``core.minibatch``."""

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda import selftest
from gpukmeans.backends.cuda.driver import load_cupy
from gpukmeans.backends.cuda.launch import ceil_div, kernel
from gpukmeans.backends.cuda.normalization import Normalization
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.core.arrays import to_host
from gpukmeans.core.minibatch import Stream, stream_for
from gpukmeans.core.partition import Partition
from gpukmeans.core.points import Points
from gpukmeans.core.sums import Tally


class CudaStream(Stream):
    _normalization: Normalization | None = None

    def __init__(self, centers: np.ndarray, weights: np.ndarray) -> None:
        self.centers, self.weights = load_cupy().asarray(centers, order="C"), weights.copy()

    def partition(self, points: Points) -> Partition:
        """Batches are alike, so they share the first one's origin, which took a wait to find."""
        assert isinstance(points, CudaPoints)
        selftest.require(points, selftest.batches)
        points.normalization = self._normalization = self._normalization or points.normalization
        return super().partition(points)

    def refilled(self, batch: Points, partition: Partition, empty: list[int]) -> Partition:
        """A batch is small, and on the GPU each cluster would cost several waits."""
        if not empty:
            return partition
        assert isinstance(batch, CudaPoints)
        on_host = ArrayPoints(to_host(batch.rows), to_host(batch.given_weights), batch.metric)
        copy = on_host.partition(to_host(self.centers), to_host(partition.labels))
        return batch.partition(self.centers, super().refilled(on_host, copy, empty).labels)

    def move_centers(self, tally: Tally, to_unit_length: bool) -> np.ndarray:
        xp, (k, n_columns) = load_cupy(), self.centers.shape
        totals = xp.asarray(np.stack([self.weights, np.zeros(k)]))
        kernel("update.cu", "move_centers")(
            k,
            min(256, 32 * ceil_div(n_columns, 32)),
            *(tally.sums, len(tally.sums), tally.weights, len(tally.weights), k, n_columns),
            *(to_unit_length, xp.empty((k, n_columns)), totals, self.centers),
        )
        self.weights, shifts = to_host(totals)
        return shifts


stream_for.register(CudaPoints, lambda _: CudaStream)

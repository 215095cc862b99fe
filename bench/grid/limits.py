"""How fast this machine reads memory and multiplies, and so how fast a plain pass could be."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from bench.measure import best_of
from gpukmeans import devices

_STREAM_BYTES = 1 << 29  # Well past any cache.
_SIDE = 2048
_SECONDS = 0.3


class Work(NamedTuple):
    bytes_moved: float
    operations: float

    @classmethod
    def of(cls, X: Any, k: int, passes: float = 1, written: int = 0) -> "Work":
        """Passes that each read every row, and compare it with ``k`` others."""
        size = X.data.nbytes + X.indices.nbytes if issparse(X) else X.nbytes
        return cls(passes * size + written, passes * 2 * X.size * k)


class Limits(NamedTuple):
    bytes_a_second: float
    operations_a_second: float

    @classmethod
    def measure(cls) -> "Limits":
        threads = devices.survey().cpu.threads
        parts = np.array_split(np.ones(_STREAM_BYTES // 4, np.int32), threads)
        with ThreadPoolExecutor(threads) as pool:
            reading = best_of(lambda: list(pool.map(np.max, parts)), _SECONDS)
        square = np.ones((_SIDE, _SIDE), np.float32)
        product = best_of(lambda: square @ square, _SECONDS)
        return cls(_STREAM_BYTES / reading.seconds, 2 * _SIDE**3 / product.seconds)

    def nearness(self, work: Work, seconds: float) -> str:
        floors = {
            "memory": work.bytes_moved / self.bytes_a_second,
            "arithmetic": work.operations / self.operations_a_second,
        }
        limit = max(floors, key=floors.__getitem__)
        return f"{floors[limit] / seconds:.0%} of {limit}"

    def describe(self) -> str:
        return (
            f"The limits, as measured: {self.bytes_a_second / 1e9:.0f} GB/s read, and "
            f"{self.operations_a_second / 1e9:.0f} GFLOP/s in a float32 matrix product. A row's "
            "share counts every distance in every pass, so bounds, caches and integer arithmetic "
            "can take it past 100%."
        )

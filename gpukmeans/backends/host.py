"""Choosing among the backends for rows in host memory."""

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.sparse import SparsePoints, SparseRows
from gpukmeans.core.arrays import Array, is_sparse, to_host
from gpukmeans.core.metric import Metric


def points_on_cpu(rows: Array, weights: np.ndarray | None, metric: Metric) -> ArrayPoints:
    # The tuned backends are imported only here, because Numba takes a while to start.
    if is_sparse(rows):
        from gpukmeans.backends.cpu.sparse import CpuSparsePoints

        sparse_type = CpuSparsePoints if metric.has_kernels else SparsePoints
        return sparse_type(SparseRows.of(rows), weights, metric)
    from gpukmeans.backends.cpu import CpuPoints

    return (CpuPoints if metric.has_kernels else ArrayPoints)(to_host(rows), weights, metric)

"""Choosing among the backends for rows in host memory."""

import numpy as np

from gpukmeans.backends import deferral
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.numpy_points import NumpyPoints
from gpukmeans.backends.lazy_points import LazyPoints, LazySparsePoints, tuned_type
from gpukmeans.backends.sparse import SparsePoints, SparseRows
from gpukmeans.core.arrays import Array, is_sparse, to_host
from gpukmeans.core.metric import Metric

_MOST_CELLS_TO_COPY = 1 << 23


def points_on_cpu(
    rows: Array, weights: np.ndarray | None, metric: Metric, lazily: bool = False
) -> ArrayPoints:
    """The tuned backend. ``lazily``, rows that are not very many may do without it for a while."""
    mode = deferral.mode() if metric.has_kernels else "plain"
    sparse, is_small = is_sparse(rows), rows.size <= _MOST_CELLS_TO_COPY
    stored: Array = SparseRows.of(rows) if sparse else to_host(rows)
    if mode == "plain":
        dense_type = NumpyPoints if is_small else ArrayPoints
        return (SparsePoints if sparse else dense_type)(stored, weights, metric)
    if mode == "auto" and lazily and is_small:
        return (LazySparsePoints if sparse else LazyPoints)(stored, weights, metric)
    return tuned_type(sparse)(stored, weights, metric)

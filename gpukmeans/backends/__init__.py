"""Choosing a backend for a job, and running the job on it."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gpukmeans.backends import cuda
from gpukmeans.backends.names import parse_device
from gpukmeans.core.arrays import Array, namespace, to_host
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points
from gpukmeans.errors import DeviceError, DeviceWarning
from gpukmeans.inputs.arrays import is_sparse

Result = TypeVar("Result")


def run(
    job: Callable[[Points], Result],
    rows: Array,
    weights: np.ndarray | None,
    metric: Metric,
    *,
    device: str,
    work: float,
) -> Result:
    """Call ``job`` with the rows as ``Points``, perhaps a second time if a GPU lets ``auto`` down.

    ``work`` is roughly the number of terms in the distances that the job will take.
    """
    kind, number = parse_device(device)
    if kind == "cuda" or (kind == "auto" and namespace(rows) is not np):
        with cuda.points_on_gpu(rows, weights, metric, number) as points:
            return job(points)
    # The GPU has only array code for sparse rows, which is not known to beat the CPU's kernels.
    if kind == "auto" and not is_sparse(rows) and cuda.would_gain(rows, work):
        try:
            with cuda.points_on_gpu(rows, weights, metric, number) as points:
                return job(points)
        except DeviceError as error:
            warnings.warn(f"Running on the CPU instead. {error}", DeviceWarning, stacklevel=2)
    return job(_points_on_cpu(rows, weights, metric))


def _points_on_cpu(rows: Array, weights: np.ndarray | None, metric: Metric) -> Points:
    # Numba takes a while to import.
    if is_sparse(rows):
        from gpukmeans.backends.cpu.sparse import CpuSparsePoints
        from gpukmeans.backends.sparse import SparseRows

        return CpuSparsePoints(SparseRows.of(rows), weights, metric)
    from gpukmeans.backends.cpu import CpuPoints

    return CpuPoints(to_host(rows), weights, metric)


def like_input(result: Array, rows: Array) -> Array:
    """Results stay on a GPU only if the rows came from one."""
    return to_host(result) if namespace(rows) is np else result

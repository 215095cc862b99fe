"""Putting rows on a GPU for the length of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda.driver import driver_version, gpu_count, has_cupy, load_cupy
from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points
from gpukmeans.errors import DeviceError

_WORK_TO_GAIN = 1e11


def would_gain(rows: Array, work: float) -> bool:
    return work >= _WORK_TO_GAIN and has_cupy() and driver_version() is not None


def adopt(tensor: Any) -> Array:
    """Another library's GPU array as a CuPy array, in place."""
    cupy = load_cupy()
    return cupy.from_dlpack(tensor) if hasattr(tensor, "__dlpack__") else cupy.asarray(tensor)


def check_gpu(number: int) -> None:
    if number >= (count := gpu_count()):
        raise DeviceError(f"There is no cuda:{number}. Choose from cuda:0 to cuda:{count - 1}.")


@contextmanager
def points_on_gpu(
    rows: Array, weights: np.ndarray | None, metric: Metric, number: int | None
) -> Iterator[Points]:
    if number is None:
        number = 0 if namespace(rows) is np else rows.device.id
    check_gpu(number)
    cupy = load_cupy()
    with cupy.cuda.Device(number):
        on_gpu = None if weights is None else cupy.asarray(weights)
        yield ArrayPoints(cupy.asarray(rows), on_gpu, metric)

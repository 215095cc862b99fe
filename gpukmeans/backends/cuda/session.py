"""Putting rows on a GPU for the length of a job."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cuda import driver
from gpukmeans.backends.cuda.faults import SWITCH, explained, usable_card
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.core.arrays import Array, is_sparse, namespace, slices
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError

UPLOAD_BYTES = 1 << 26


def adopt(tensor: Any) -> Array:
    """Another library's GPU array as a CuPy array, in place."""
    cupy = driver.load_cupy()
    with explained():
        if not hasattr(tensor, "__dlpack__"):
            return cupy.asarray(tensor)
        # The owner makes the current stream wait for its own, and that must be on the same card.
        with cupy.cuda.Device(tensor.__dlpack_device__()[1]):
            return cupy.from_dlpack(tensor)


def points_type() -> type[ArrayPoints]:
    """The tuned backend, unless the switch asks for plain CuPy."""
    choice = os.environ.get(SWITCH) or "tuned"
    if choice not in ("tuned", "plain"):
        raise InputError(f"{SWITCH} is {choice!r}. Set it to 'tuned' or 'plain', or unset it.")
    return CudaPoints if choice == "tuned" else ArrayPoints


def device_dtype(rows: np.ndarray) -> np.dtype:
    return rows.dtype.newbyteorder("=") if rows.itemsize <= 8 else np.dtype(np.float64)


def points_of(rows: Array, weights: np.ndarray | None, metric: Metric) -> ArrayPoints:
    """Rows as points on the current card."""
    cupy = driver.load_cupy()
    on_card = None if weights is None else cupy.asarray(weights)
    if is_sparse(rows):
        from gpukmeans.backends.sparse import SparsePoints, SparseRows

        return SparsePoints(SparseRows.of(rows, cupy), on_card, metric)
    return (points_type() if metric.has_kernels else ArrayPoints)(upload(rows), on_card, metric)


def upload(rows: Array) -> Array:
    """Rows on the current card. Those from the host go in pieces, so no whole copy is made."""
    cupy = driver.load_cupy()
    if namespace(rows) is not np:
        return rows if rows.device.id == cupy.cuda.Device().id else _from_another_card(rows)
    dtype = device_dtype(rows)
    on_card = cupy.empty(rows.shape, dtype)
    for piece in slices(len(rows), UPLOAD_BYTES // (rows.shape[1] * dtype.itemsize)):
        on_card[piece].set(np.ascontiguousarray(rows[piece], dtype))
    return on_card


def _from_another_card(rows: Array) -> Array:
    """CuPy copies only contiguous arrays between cards, and does not order the cards' streams."""
    cupy = driver.load_cupy()
    with cupy.cuda.Device(rows.device.id):
        packed = rows if rows.flags.f_contiguous else cupy.ascontiguousarray(rows)
        cupy.cuda.get_current_stream().synchronize()
    copied = cupy.asarray(packed)
    cupy.cuda.get_current_stream().synchronize()  # Before the other card can reuse `packed`.
    return copied


@contextmanager
def on_gpu(number: int) -> Iterator[Any]:
    """Make a card the current one, and explain its faults. It yields CuPy."""
    usable_card(number)
    cupy = driver.load_cupy()
    with explained(), cupy.cuda.Device(number):
        yield cupy


@contextmanager
def points_on_gpu(
    rows: Array, weights: np.ndarray | None, metric: Metric, number: int | None
) -> Iterator[Points]:
    if number is None:
        number = 0 if namespace(rows) is np else rows.device.id
    with on_gpu(number) as cupy:
        yield points_of(rows, weights, metric)
        if namespace(rows) is not np:  # Their owner may write to them next, on another stream.
            cupy.cuda.get_current_stream().synchronize()


def check_gpu(number: int) -> None:
    """Libraries load on first use, so only running a kernel shows that a card works."""
    with points_on_gpu(np.ones((1, 1)), None, SQUARED_EUCLIDEAN, number) as points:
        points.extent  # noqa: B018

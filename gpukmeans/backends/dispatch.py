"""Choosing a backend for a job, and running the job on it."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Literal, TypeVar

import numpy as np

from gpukmeans import progress
from gpukmeans.backends import cuda, deferral
from gpukmeans.backends.host import points_on_cpu
from gpukmeans.backends.names import parse_device
from gpukmeans.backends.threads import blas_within_quota
from gpukmeans.core.arrays import Array, is_dask, is_sparse, namespace, to_host
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points
from gpukmeans.errors import DeviceError, DeviceWarning, InputError, Message, Parameter
from gpukmeans.support.critical import critical_section
from gpukmeans.support.dask_client import require_dask

Result = TypeVar("Result")
Reads = Literal["at random", "once", "often"]

_TERMS_AT_ONCE = 500_000
_TERMS_FOR_A_QUOTA = 1e9  # A shorter job would not repay finding the CPU quota.
_A_FEW_ROWS = deferral.Estimate(seconds=2e-4, worth_compiling=0.4)

_one_by_one: Callable[..., bool] | None = None


def run(
    job: Callable[[Points], Result],
    rows: Array,
    weights: np.ndarray | None,
    metric: Metric,
    *,
    device: str,
    work: float,
    reads: Reads = "at random",
    in_kernels: bool = False,
) -> Result:
    """Call ``job`` with the rows as ``Points``.

    It is called a second time if a GPU lets ``auto`` down. ``work`` is roughly the number of terms
    in the distances that the job will take. A job that ``reads`` the rows "at random" needs them
    all on one device. One that reads them in passes, "once" or "often", may have them in shards.
    ``in_kernels`` says that a GPU does the work in its tuned filters, and not in float64.
    """
    kind, cards = parse_device(device)
    in_kernels &= metric.has_kernels

    def placed(points: Points) -> Result:
        progress.report("placed", device=points.device)
        return job(points)

    if is_dask(rows):
        require_dask("A Dask array")
        from gpukmeans.backends.sharded.dask_session import dask_points

        with dask_points(rows, weights, metric, device, once=reads == "once") as points:
            return placed(points)

    def on_gpus() -> Result:
        if reads != "at random" and _needs_shards(rows, cards):
            from gpukmeans.backends.sharded.gpus import gpu_points

            result = placed(gpu_points(rows, weights, metric, cards or (0,)))
        else:
            with cuda.points_on_gpu(rows, weights, metric, cards[0] if cards else None) as points:
                result = placed(points)
        cuda.note_finished(rows, in_kernels and not is_sparse(rows))
        return result

    if kind == "cuda" or (kind == "auto" and namespace(rows) is not np):
        return on_gpus()
    if not runs_on_cpu(rows, device, work, in_kernels):
        try:
            return on_gpus()
        except DeviceError as error:
            message = Message("Running on the CPU instead. ", error.message)
            warnings.warn(DeviceWarning(message), stacklevel=2)
    if not is_sparse(rows):
        deferral.expect(work)
    with blas_within_quota() if work > _TERMS_FOR_A_QUOTA else nullcontext():
        return placed(points_on_cpu(rows, weights, metric, lazily=True))


def runs_on_cpu(rows: Array, device: str, work: float, in_kernels: bool) -> bool:
    """Whether ``run`` would give the job to this process's own cores."""
    kind = parse_device(device)[0]
    if is_dask(rows) or kind != "auto":
        return kind == "cpu" and not is_dask(rows)
    # The GPU has only array code for sparse rows, which is not known to beat the CPU's kernels.
    return namespace(rows) is np and (
        is_sparse(rows) or not cuda.would_gain(rows, work, in_kernels)
    )


def label_at_once(rows: Array, centers: Array, metric: Metric, device: str) -> np.ndarray | None:
    """The labels of a few plain rows, in a tenth of the time that ``run`` takes to begin.

    It gives ``None`` for anything else, and for whatever ``run`` would have to explain.
    """
    if not (type(rows) is type(centers) is np.ndarray and centers.shape[1:] == rows.shape[1:]):
        return None
    few = len(rows) == 1 or len(rows) * len(centers) * (rows.shape[1] + 64) <= _TERMS_AT_ONCE
    usual = centers.size and centers.dtype == np.float64 and centers.flags.carray
    if (
        not (few and usual)
        or metric.unit_rows
        or not metric.has_kernels
        or parse_device(device)[0] == "cuda"
    ):
        return None
    labels = np.empty(len(rows), np.int32)
    label = _one_by_one or _one_by_one_once_it_pays
    if not label(rows.astype(np.float64, "C"), centers, metric.is_l2, labels):
        return None
    progress.report("placed", device="cpu")
    return labels


def _one_by_one_once_it_pays(*arguments: Any) -> bool:
    def tuned() -> bool:
        global _one_by_one
        with critical_section():
            from gpukmeans.backends.cpu.reference import label_one_by_one
        finished = label_one_by_one(*arguments)
        _one_by_one = label_one_by_one
        return finished

    if (mode := deferral.mode()) != "auto":
        return mode == "tuned" and tuned()
    return deferral.tuned_or_plain(tuned, lambda: False, "one by one", lambda: _A_FEW_ROWS)


def like_input(result: Array, rows: Array) -> Array:
    """Results stay on a GPU only if the rows came from one."""
    return to_host(result) if namespace(rows) is np and not is_dask(result) else result


def _needs_shards(rows: Array, cards: tuple[int, ...]) -> bool:
    if not isinstance(rows, np.ndarray):
        if len(cards) > 1:
            raise InputError(
                "Only a dense host array can be shared among GPUs. Name one card in ",
                Parameter("device"),
                ".",
            )
        return False
    with cuda.on_gpu(cards[0] if cards else 0):
        return len(cards) > 1 or len(rows) > cuda.room_for_rows(rows)

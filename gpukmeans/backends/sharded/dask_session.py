"""Holding a Dask array's blocks for the length of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from distributed.system import MEMORY_LIMIT

from gpukmeans.backends.names import parse_device
from gpukmeans.backends.sharded.dask_cluster import ClusterShards
from gpukmeans.backends.sharded.dask_local import LocalShards
from gpukmeans.backends.sharded.points import ShardedPoints
from gpukmeans.backends.sharded.worker_partition import Binding
from gpukmeans.core.arrays import namespace
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError, Parameter
from gpukmeans.support.dask_client import check_workers, current_client, explained_losses


@contextmanager
def dask_points(
    array: Any, weights: np.ndarray | None, metric: Metric, device: str, once: bool
) -> Iterator[Points]:
    """``once`` says that the rows will be read only once, so that keeping them gains nothing."""
    kind, cards = parse_device(device)
    if len(cards) > 1:
        raise InputError(
            "A Dask worker uses one GPU. Give ",
            Parameter("device", "cuda"),
            ", and a worker to each GPU.",
        )
    on_gpu = kind == "cuda" or (kind == "auto" and namespace(array._meta) is not np)
    binding = Binding(metric, on_gpu, cards[0] if cards else None)
    shards: ClusterShards | LocalShards
    if (client := current_client()) is not None:
        check_workers()
        shards = ClusterShards(array, weights, binding, client, once)
    else:
        shards = LocalShards(array, weights, binding, 0 if once else MEMORY_LIMIT // 2)
    try:
        with explained_losses():
            shards.open()
            yield ShardedPoints(shards)
    finally:
        shards.close()

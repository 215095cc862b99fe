"""Blocks of a Dask array that lie in one process."""

import functools
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends import cuda
from gpukmeans.backends.host import points_on_cpu
from gpukmeans.backends.sharded.shard import Answer, Combine, Shard, Task, Tasks
from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.metric import Metric
from gpukmeans.core.real_arrays import real_array

_ROWS_TO_CACHES = 8
"""About how many times the rows outweigh their labels, costs and bounds."""


class Binding(NamedTuple):
    """How a block becomes points."""

    metric: Metric
    on_gpu: bool
    card: int | None
    """By default the block's own, or else the process's first."""

    def device_for(self, block: Array) -> AbstractContextManager[Any]:
        if not self.on_gpu:
            return nullcontext()
        own = 0 if namespace(block) is np else block.device.id
        return cuda.on_gpu(own if self.card is None else self.card)

    def load(self, shard: Shard, block: Array, weights: np.ndarray | None) -> Shard:
        block = real_array(block, "X")
        if self.on_gpu:
            shard.points = cuda.points_of(block, weights, self.metric)
        else:
            shard.points = points_on_cpu(block, weights, self.metric)
        return shard

    def apply(self, task: Task[Answer], block: Array) -> Answer:
        """Run a task on a block that nothing is kept for."""
        with self.device_for(block):
            return task(self.load(Shard(slice(0, len(block))), block, None))


class Member(NamedTuple):
    number: int
    place: slice
    weights: np.ndarray | None


class WorkerPartition:
    """Some blocks, with their shards' caches: a partition in Dask's sense, and not into clusters.

    On a cluster it is the result of a task. So Dask frees it when the fit lets go, and makes it
    afresh, with empty caches, if its worker is lost.
    """

    def __init__(
        self, binding: Binding, members: list[Member], *blocks: Array, borrowed: bool = False
    ) -> None:
        """Blocks are ``borrowed`` if the worker keeps them under keys of their own as well."""
        self._arguments = binding, members, *blocks
        self._binding = binding
        self._members = {m.number: (m, block) for m, block in zip(members, blocks, strict=True)}
        self._shards: dict[int, Shard] = {}
        self._lock = threading.Lock()  # A task that was given up on may still be running.
        self._size = sum(block.nbytes for block in blocks) // (_ROWS_TO_CACHES if borrowed else 1)

    def __reduce__(self) -> tuple:
        return type(self), self._arguments

    def __sizeof__(self) -> int:
        """Tells Dask when to spill, and that a task is cheaper to send than this is.

        Dask has counted borrowed blocks already, which leaves the caches. A copy owns its blocks.
        """
        return self._size

    def run(self, tasks: Tasks[Answer], combine: Combine[Answer]) -> Answer:
        with self._lock:
            return functools.reduce(combine, (self._answer(*each) for each in tasks.items()))

    def _answer(self, number: int, task: Task[Answer]) -> Answer:
        member, block = self._members[number]
        with self._binding.device_for(block):
            if number not in self._shards:
                shard = Shard(member.place)
                self._shards[number] = self._binding.load(shard, block, member.weights)
            return task(self._shards[number])

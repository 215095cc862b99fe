"""A Dask array's blocks as shards, wherever they are worked on."""

import itertools
from functools import partial
from typing import Any

import dask.array
import numpy as np

from gpukmeans.backends.host import points_on_cpu
from gpukmeans.backends.sharded import tasks as shard_tasks
from gpukmeans.backends.sharded.shard import Shards, Task, by_shard
from gpukmeans.backends.sharded.worker_partition import Binding, Member
from gpukmeans.core.points import Points

SMALLEST_BLOCK_BYTES = 1 << 21
"""Smaller blocks are joined, since a pass costs each block a fixed time."""


class DaskShards(Shards):
    """A subclass has ``run``, and an ``open`` and a ``close`` for the blocks that it keeps."""

    def __init__(self, array: Any, weights: np.ndarray | None, binding: Binding) -> None:
        self._given_chunks, self._binding = array.chunks[0], binding
        least = -(-SMALLEST_BLOCK_BYTES // (array.shape[1] * array.itemsize))
        self._array = array.rechunk((_joined(array.chunks[0], least), -1))
        self.shape: tuple[int, int] = array.shape
        self.dtype, self.weights, self.metric = array.dtype, weights, binding.metric
        card = "" if binding.card is None else f":{binding.card}"
        self.device = f"cuda{card}" if binding.on_gpu else "cpu"
        ends = [0, *itertools.accumulate(self._array.chunks[0])]
        self.places = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self._members = [
            Member(number, place, None if weights is None else weights[place])
            for number, place in enumerate(self.places)
        ]

    def stack(self, task: Task[np.ndarray]) -> Any:
        """It stays lazy, and rests on the caller's array alone, so it holds no worker's memory."""
        on_host = self._binding._replace(on_gpu=False)
        line = on_host.apply(task, np.ones((1, self.shape[1]), self.dtype))
        stacked = self._array.map_blocks(
            partial(self._binding.apply, task),
            token="gpukmeans",
            drop_axis=1,
            new_axis=list(range(1, line.ndim)),
            chunks=(self._array.chunks[0], *line.shape[1:]),
            meta=line[:0],
        )
        return stacked.rechunk({0: self._given_chunks})

    def as_stacked(self, lines: np.ndarray) -> Any:
        return dask.array.from_array(lines, chunks=(self._given_chunks,))

    def fetch(self, indices: np.ndarray) -> np.ndarray:
        starts = np.array([place.start for place in self.places])
        return by_shard(self, indices, starts, lambda _, own: partial(shard_tasks.stored, own))

    def points_of(self, rows: np.ndarray, weights: np.ndarray | None) -> Points:
        return points_on_cpu(rows, weights, self.metric)


def _joined(sizes: tuple[int, ...], least: int) -> tuple[int, ...]:
    joined = [0]
    for size in filter(None, sizes):
        if joined[-1] < least:
            joined[-1] += size
        else:
            joined.append(size)
    return tuple(joined)

"""A Dask array's blocks, worked on in this process."""

import functools
import itertools
from typing import Any

import dask
import numpy as np

from gpukmeans.backends.sharded.dask_array import DaskShards
from gpukmeans.backends.sharded.shard import Answer, Combine, Shard, Task, Tasks
from gpukmeans.backends.sharded.worker_partition import Binding, WorkerPartition


class LocalShards(DaskShards):
    """As many blocks as fit are kept. Dask makes the others again for each pass."""

    def __init__(self, array: Any, weights: np.ndarray | None, binding: Binding, room: int) -> None:
        super().__init__(array, weights, binding)
        row_bytes = array.shape[1] * array.itemsize
        self._n_kept = sum(place.stop * row_bytes <= room for place in self.places)
        self._blocks = self._array.to_delayed().ravel().tolist()
        self._passing = {m.number: Shard(m.place) for m in self._members[self._n_kept :]}

    def open(self) -> None:
        kept = dask.compute(*self._blocks[: self._n_kept])
        self._partition = WorkerPartition(self._binding, self._members[: self._n_kept], *kept)

    def close(self) -> None:
        vars(self).pop("_partition", None)

    def run(self, tasks: Tasks[Answer], combine: Combine[Answer], reads_rows: bool) -> Answer:
        def answer(number: int, task: Task[Answer]) -> Answer:
            if (shard := self._passing.get(number)) is None:
                return self._partition.run({number: task}, combine)
            if not reads_rows:
                return task(shard)
            block = self._blocks[number].compute()
            with self._binding.device_for(block):
                found = task(self._binding.load(shard, block, self._members[number].weights))
                shard.unload()
            return found

        return functools.reduce(combine, itertools.starmap(answer, tasks.items()))

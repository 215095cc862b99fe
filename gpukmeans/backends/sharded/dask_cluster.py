"""A Dask array's blocks, worked on by the workers that hold them."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import Client, futures_of, wait

from gpukmeans.backends.sharded.dask_array import DaskShards
from gpukmeans.backends.sharded.shard import Answer, Combine, Tasks
from gpukmeans.backends.sharded.worker_partition import Binding, WorkerPartition

_PARTITION_BYTES = 1 << 30


class ClusterShards(DaskShards):
    """A pass is one task for each worker partition, so many blocks add no traffic."""

    def __init__(
        self, array: Any, weights: np.ndarray | None, binding: Binding, client: Client, once: bool
    ) -> None:
        super().__init__(array, weights, binding)
        self._client, self._once = client, once
        self._partitions: list[tuple[list[int], Any]] = []
        """Each one's shard numbers, and its future or, if it is not kept, its delayed call."""

    def open(self) -> None:
        if self._once:
            blocks = self._array.to_delayed().ravel()
            make = dask.delayed(_make_partition)
            self._partitions = [
                ([m.number], make(partial(WorkerPartition, self._binding, [m]), block))
                for m, block in zip(self._members, blocks, strict=True)
            ]
            return
        held = self._client.persist(self._array)
        blocks = sorted(futures_of(held), key=lambda future: future.key[1])
        persisted = {future.key for future in futures_of(self._array)}
        borrowed = all(block.key in persisted for block in blocks)
        try:
            wait(blocks)
            for worker, numbers in self._groups(blocks):
                members = [self._members[number] for number in numbers]
                make = partial(WorkerPartition, self._binding, members, borrowed=borrowed)
                own = [blocks[number] for number in numbers]
                near = {"workers": worker, "allow_other_workers": bool(worker)}
                partition = self._client.submit(_make_partition, make, *own, pure=False, **near)
                self._partitions.append((numbers, partition))
        finally:
            held = blocks = own = []  # A traceback would keep them, and so the workers' memory.

    def close(self) -> None:
        for _, partition in [] if self._once else self._partitions:
            partition.release()

    def run(self, tasks: Tasks[Answer], combine: Combine[Answer], reads_rows: bool) -> Answer:
        calls = [
            (partial(WorkerPartition.run, tasks=own, combine=combine), partition)
            for numbers, partition in self._partitions
            if (own := {number: tasks[number] for number in numbers if number in tasks})
        ]
        if self._once:
            futures = self._client.compute([dask.delayed(_ask)(*call) for call in calls])
        else:
            # Each pass is a group of its own. Dask takes a large group with few inputs for one
            # that may run anywhere, and would send the partitions after it.
            name = f"ask-{uuid.uuid4().hex}"
            futures = [
                self._client.submit(_ask, *call, key=(name, number))
                for number, call in enumerate(calls)
            ]
        try:
            return functools.reduce(combine, self._client.gather(futures))
        finally:
            for future in futures:
                future.release()

    def _groups(self, blocks: list[Any]) -> Iterator[tuple[str | None, list[int]]]:
        """Each worker's blocks, in a group or more for each of its threads."""
        held, threads = self._client.who_has(blocks), self._client.nthreads()
        block_bytes = self._array.nbytes // len(blocks)
        holders = [held[block.key] for block in blocks]
        for worker, numbers in shares(holders, threads or {None: 1}).items():
            count = max(threads.get(worker, 1), -(-len(numbers) * block_bytes // _PARTITION_BYTES))
            yield from (
                (worker, numbers[first::count]) for first in range(min(count, len(numbers)))
            )


def shares(holders: list[Sequence[Any]], threads: dict[Any, int]) -> dict[Any, list[int]]:
    """Blocks stay with a holder, up to its share. One move costs less than idling on each pass."""
    taken: dict[Any, list[int]] = {worker: [] for worker in threads}
    spare: list[int] = []
    for_a_thread = len(holders) / sum(threads.values())

    def load(worker: Any) -> float:
        return len(taken[worker]) / threads[worker]

    for number, workers in enumerate(holders):
        able = [worker for worker in workers if worker in taken and load(worker) < for_a_thread]
        (taken[min(able, key=load)] if able else spare).append(number)
    for number in spare:
        taken[min(taken, key=load)].append(number)
    return taken


def _make_partition(make: Callable[..., WorkerPartition], *blocks: Any) -> WorkerPartition:
    return make(*blocks)


def _ask(question: Callable[[WorkerPartition], Answer], partition: WorkerPartition) -> Answer:
    return question(partition)

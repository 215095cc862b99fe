"""A Dask array's blocks, worked on by the workers that hold them."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import Client, futures_of, wait

from gpukmeans.backends.sharded.dask_array import DaskShards
from gpukmeans.backends.sharded.shard import Answer, Task
from gpukmeans.backends.sharded.sites import Binding, Site

_SITE_BYTES = 1 << 30


class ClusterShards(DaskShards):
    """A pass is one task for each site, so traffic does not grow with the number of blocks."""

    def __init__(
        self, array: Any, weights: np.ndarray | None, binding: Binding, client: Client, once: bool
    ) -> None:
        super().__init__(array, weights, binding)
        self._client, self._once = client, once
        self._sites: list[tuple[list[int], Any]] = []
        """The numbers of each site's shards, and its future or, if it is not kept, its recipe."""

    def open(self) -> None:
        if self._once:
            blocks = self._array.to_delayed().ravel()
            make = dask.delayed(_make_site)
            self._sites = [
                ([m.number], make(partial(Site, self._binding, [m]), block))
                for m, block in zip(self._members, blocks, strict=True)
            ]
            return
        held = self._client.persist(self._array)
        blocks = sorted(futures_of(held), key=lambda future: future.key[1])
        try:
            wait(blocks)
            for numbers in self._groups(blocks):
                make = partial(Site, self._binding, [self._members[number] for number in numbers])
                own = [blocks[number] for number in numbers]
                self._sites.append(
                    (numbers, self._client.submit(_make_site, make, *own, pure=False))
                )
        finally:
            del held, blocks  # A traceback would keep them, and so the workers' memory.

    def close(self) -> None:
        for _, site in [] if self._once else self._sites:
            site.release()

    def run(
        self,
        tasks: Mapping[int, Task[Answer]],
        combine: Callable[[Answer, Answer], Answer],
        reads_rows: bool = True,
    ) -> Answer:
        calls = [
            (partial(Site.run, tasks=own, combine=combine), site)
            for numbers, site in self._sites
            if (own := {number: tasks[number] for number in numbers if number in tasks})
        ]
        if self._once:
            futures = self._client.compute([dask.delayed(_ask)(*call) for call in calls])
        else:
            futures = [self._client.submit(_ask, *call, pure=False) for call in calls]
        try:
            return functools.reduce(combine, self._client.gather(futures))
        finally:
            for future in futures:
                future.release()

    def _groups(self, blocks: list[Any]) -> Iterator[list[int]]:
        """The blocks that each worker holds, in a group or more for each of its threads."""
        holders, threads = self._client.who_has(blocks), self._client.nthreads()
        by_worker = defaultdict(list)
        for number, block in enumerate(blocks):
            by_worker[min(holders[block.key], default="")].append(number)
        block_bytes = self._array.nbytes // len(blocks)
        for worker, numbers in by_worker.items():
            count = max(threads.get(worker, 1), -(-len(numbers) * block_bytes // _SITE_BYTES))
            yield from (numbers[first::count] for first in range(min(count, len(numbers))))


def _make_site(make: Callable[..., Site], *blocks: Any) -> Site:
    return make(*blocks)


def _ask(question: Callable[[Site], Answer], site: Site) -> Answer:
    return question(site)

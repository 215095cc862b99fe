"""Host rows shared among GPUs. Each keeps as many as fit, and streams the rest on every pass."""

import contextvars
import functools
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext

import numpy as np

from gpukmeans.backends import cuda
from gpukmeans.backends.cuda.streaming import DoubleBuffer, room_for_rows
from gpukmeans.backends.sharded.points import ShardedPoints
from gpukmeans.backends.sharded.shard import Answer, Combine, Shard, Task, Tasks, on_all
from gpukmeans.core.arrays import Array, slices
from gpukmeans.core.metric import Metric

_BUFFER_BYTES = 1 << 29


def gpu_points(
    rows: np.ndarray, weights: np.ndarray | None, metric: Metric, cards: Sequence[int]
) -> ShardedPoints:
    return ShardedPoints(GpuShards(rows, weights, metric, cards))


class GpuShards:
    """Implements ``shard.Shards``."""

    def __init__(
        self, rows: np.ndarray, weights: np.ndarray | None, metric: Metric, cards: Sequence[int]
    ) -> None:
        self._rows, self.weights, self.metric = rows, weights, metric
        self.shape: tuple[int, int] = rows.shape
        self.dtype = rows.dtype
        self.device = f"cuda:{','.join(map(str, cards))}"
        self.places: list[slice] = []
        self._cards: list[_Card] = []
        shares = slices(len(rows), -(-len(rows) // len(cards)))
        for number, share in zip(cards, shares, strict=False):
            self._cards.append(card := _Card(self, number, share, first=len(self.places)))
            self.places += [shard.place for shard in card.shards.values()]

    def run(self, tasks: Tasks[Answer], combine: Combine[Answer], reads_rows: bool) -> Answer:
        def on_card(card: _Card) -> Answer:
            with closing(card.answers(tasks, reads_rows)) as answers:
                return functools.reduce(combine, answers)

        first, *others = [card for card in self._cards if card.shards.keys() & tasks.keys()]
        with ThreadPoolExecutor(len(others) + 1) as pool:
            later = [pool.submit(contextvars.copy_context().run, on_card, card) for card in others]
            answer = on_card(first)
            return functools.reduce(combine, (each.result() for each in later), answer)

    def stack(self, task: Task[np.ndarray]) -> np.ndarray:
        stacked: dict[str, np.ndarray] = {}

        def fill(shard: Shard) -> int:
            lines = task(shard)
            fresh = np.empty((self.shape[0], *lines.shape[1:]), lines.dtype)
            stacked.setdefault("all", fresh)[shard.place] = lines
            return 0

        on_all(self, fill)
        return stacked["all"]

    def as_stacked(self, lines: np.ndarray) -> np.ndarray:
        return lines

    def fetch(self, indices: np.ndarray | slice) -> np.ndarray:
        return self._rows[indices]

    def points_of(self, rows: np.ndarray, weights: np.ndarray | None) -> ShardedPoints:
        return gpu_points(rows, weights, self.metric, [self._cards[0].number])


class _Card:
    def __init__(self, owner: GpuShards, number: int, share: slice, first: int) -> None:
        self.number, self._weights, self._metric = number, owner.weights, owner.metric
        self._rows = rows = owner.fetch(slice(None))
        with cuda.on_gpu(number):
            room, n_rows = room_for_rows(rows), share.stop - share.start
            buffer = (
                0 if n_rows <= room else max(1, min(room // 4, _BUFFER_BYTES // rows[0].nbytes))
            )
            end = share.start + (max(1, room - 2 * buffer) if buffer else n_rows)
            self._buffers = DoubleBuffer(rows, buffer) if buffer else None
            self._resident = Shard(slice(share.start, end))
            self._load(self._resident, rows[self._resident.place])
        streamed = (slice(end + s.start, end + s.stop) for s in slices(share.stop - end, buffer))
        self.shards = dict(enumerate([self._resident, *map(Shard, streamed)], start=first))

    def answers(self, tasks: Tasks[Answer], reads_rows: bool) -> Generator[Answer, None, None]:
        asked = [(shard, tasks[number]) for number, shard in self.shards.items() if number in tasks]
        streamed = [shard.place for shard, _ in asked if shard is not self._resident and reads_rows]
        # The first buffer fills while the resident rows are worked on.
        arrivals: AbstractContextManager[Iterator[Array]]
        arrivals = self._buffers.stream(streamed) if self._buffers else nullcontext(iter(()))
        with cuda.on_gpu(self.number), arrivals as buffers:
            for shard, task in asked:
                if shard is self._resident or not reads_rows:
                    yield task(shard)
                    continue
                self._load(shard, next(buffers))
                answer = task(shard)
                shard.unload()
                yield answer

    def _load(self, shard: Shard, rows: Array) -> None:
        weights = None if self._weights is None else self._weights[shard.place]
        shard.points = cuda.points_of(rows, weights, self._metric)

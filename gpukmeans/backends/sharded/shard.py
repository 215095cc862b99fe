"""A range of the rows, and what it takes to reach all the ranges."""

import operator
from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points

Answer = TypeVar("Answer")


class Shard:
    """All that it remembers is a cache: each task carries what is needed to rebuild it."""

    points: ArrayPoints

    def __init__(self, place: slice) -> None:
        self.place = place
        self.costs: Array = None
        self.costs_version: tuple[int, int] | None = None
        """Which seeding the costs belong to, and how many of its additions they reflect."""
        self.labels: Array = None
        self.labels_key: int | None = None

    def unload(self) -> None:
        """Let go of the rows, and of the device."""
        del self.points
        self.costs, self.labels = to_host(self.costs), to_host(self.labels)


Task: TypeAlias = Callable[[Shard], Answer]
"""It takes and gives host values, may be sent to another process, and may run more than once."""
Tasks: TypeAlias = Mapping[int, Task[Answer]]
"""A task for each of some shards, by the shard's number."""
Combine: TypeAlias = Callable[[Answer, Answer], Answer]


class Shards(Protocol):
    places: list[slice]
    """In order, and none of them empty."""
    shape: tuple[int, int]
    dtype: np.dtype
    weights: np.ndarray | None
    metric: Metric
    device: str

    def run(self, tasks: Tasks[Answer], combine: Combine[Answer], reads_rows: bool) -> Answer:
        """Combine the answers in any order. Rows are streamed in only if ``reads_rows``."""

    def stack(self, task: Task[np.ndarray]) -> Array:
        """Join answers that have a line for each row. The task may not use weights."""

    def as_stacked(self, lines: np.ndarray) -> Array:
        """Host values, with a line for each row, in the kind of array that ``stack`` gives."""

    def fetch(self, indices: np.ndarray) -> np.ndarray:
        """Some rows as they are stored."""

    def points_of(self, rows: np.ndarray, weights: np.ndarray | None) -> Points:
        """A few host rows as points whose arrays are NumPy's."""


def on_all(
    shards: Shards,
    task: Task[Answer],
    combine: Combine[Answer] = operator.add,
    reads_rows: bool = True,
) -> Answer:
    return shards.run(dict.fromkeys(range(len(shards.places)), task), combine, reads_rows)


def in_order(answers: Mapping[int, Answer]) -> list[Answer]:
    """Answers that are keyed by their shard's first row."""
    return [answers[start] for start in sorted(answers)]


def by_shard(
    shards: Shards,
    values: np.ndarray,
    starts: np.ndarray,
    task_for: Callable[[int, np.ndarray], Task[dict[int, np.ndarray]]],
    reads_rows: bool = True,
) -> np.ndarray:
    """Send each value to the last shard that starts at or below it. Answers come in their order."""
    owners = np.searchsorted(starts, values, "right") - 1
    each = {int(owner): task_for(owner, values[owners == owner]) for owner in np.unique(owners)}
    answers = np.concatenate(in_order(shards.run(each, operator.or_, reads_rows)))
    return answers[owners.argsort(kind="stable").argsort()]

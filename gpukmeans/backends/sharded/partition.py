"""A partition that is only a description, from which each shard finds its own labels."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.sharded.shard import on_all
from gpukmeans.backends.sharded.tasks import Division, SharedFarthest
from gpukmeans.core.arrays import Array
from gpukmeans.core.points import FarthestRow, Labelling
from gpukmeans.core.radix import Question, medians_by_radix
from gpukmeans.core.sums import Tally, round_limbs

if TYPE_CHECKING:
    from gpukmeans.backends.sharded.points import ShardedPoints

_FIRST_FARTHEST = 4


class ShardedPartition:
    """Implements ``core.points.Partition``."""

    def __init__(self, points: ShardedPoints, centers: np.ndarray) -> None:
        self.centers = centers
        self._points, self._shards = points, points.shards
        self._division = Division(centers)
        self._found: dict[FarthestRow, SharedFarthest] = {}

    @property
    def labels(self) -> Array:
        return self._shards.stack(self._division.labels)

    def distances(self) -> Array:
        return self._shards.stack(self._division.distances)

    def tally(self) -> Tally:
        return on_all(self._shards, partial(self._division.tally, self._points.grids))

    def medians(self) -> tuple[np.ndarray, np.ndarray]:
        def count(question: Question) -> np.ndarray:
            task = partial(self._division.count_bytes, self._points.grids, question)
            return on_all(self._shards, task)

        return medians_by_radix(count, self._shards.dtype, *self.centers.shape), self.counts() > 0

    def counts(self) -> np.ndarray:
        return on_all(self._shards, self._division.counts)

    def farthest_rows(self) -> Iterator[FarthestRow]:
        unmoved, done, wanted = Division(self.centers), 0, _FIRST_FARTHEST
        while found := self._farthest(unmoved, wanted)[done:]:
            counts = on_all(self._shards, partial(unmoved.count_copies, found))
            for far, copies in zip(found, counts.tolist(), strict=True):
                farthest = FarthestRow(far.row, far.cluster, copies, far.distance)
                self._found[farthest] = far
                yield farthest
            done, wanted = done + len(found), 4 * wanted

    def move(self, farthest: FarthestRow, cluster: int) -> None:
        moves = *self._division.moves, (self._found[farthest], cluster)
        self._division = Division(self.centers, moves)

    def utilities(self) -> np.ndarray:
        return round_limbs(on_all(self._shards, self._division.rise_limbs))

    def labelling(self) -> Labelling:
        sizes, limbs = zip(*on_all(self._shards, self._division.sizes_and_costs), strict=True)
        return Labelling.of(self.labels, np.sum(sizes, axis=0), round_limbs(limbs))

    def _farthest(self, division: Division, count: int) -> list[SharedFarthest]:
        offered = on_all(self._shards, partial(division.farthest, count))
        distinct: dict[bytes, SharedFarthest] = {}
        for far in sorted(offered, key=lambda far: (-far.distance, far.row)):
            distinct.setdefault((far.cells + 0.0).tobytes(), far)  # Adding 0 makes -0.0 into 0.0.
        return list(distinct.values())[:count]

"""A partition that is only a description, from which each shard finds its own labels."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpukmeans.backends.sharded.shard import Shards, on_all
from gpukmeans.backends.sharded.tasks import FarthestCells, PartitionSpec
from gpukmeans.core.arrays import Array
from gpukmeans.core.partition import FarthestRow, Labelling
from gpukmeans.core.radix import Question, medians_by_radix
from gpukmeans.core.sums import Grids, Tally, round_limbs

_FIRST_FARTHEST = 4


class ShardedPartition:
    """Implements ``core.partition.Partition``."""

    def __init__(self, shards: Shards, centers: np.ndarray, grids: Callable[[], Grids]) -> None:
        """Finding the ``grids`` may take a pass over the rows, which labels alone can spare."""
        self.centers = centers
        self._shards, self._grids = shards, grids
        self._spec = PartitionSpec(centers)
        self._found: dict[FarthestRow, FarthestCells] = {}

    @property
    def labels(self) -> Array:
        return self._shards.stack(self._spec.labels)

    def distances(self) -> Array:
        return self._shards.stack(self._spec.distances)

    def tally(self) -> Tally:
        return on_all(self._shards, partial(self._spec.tally, self._grids()))

    def medians(self) -> tuple[np.ndarray, np.ndarray]:
        def count(question: Question) -> np.ndarray:
            task = partial(self._spec.count_bytes, self._grids(), question)
            return on_all(self._shards, task)

        return medians_by_radix(count, self._shards.dtype, *self.centers.shape), self.counts() > 0

    def counts(self) -> np.ndarray:
        return on_all(self._shards, self._spec.counts)

    def farthest_rows(self) -> Iterator[FarthestRow]:
        unmoved, done, wanted = PartitionSpec(self.centers), 0, _FIRST_FARTHEST
        while found := self._farthest(unmoved, wanted)[done:]:
            counts = on_all(self._shards, partial(unmoved.count_copies, found))
            for far, copies in zip(found, counts.tolist(), strict=True):
                farthest = FarthestRow(far.row, far.cluster, copies, far.distance)
                self._found[farthest] = far
                yield farthest
            done, wanted = done + len(found), 4 * wanted

    def move(self, farthest: FarthestRow, cluster: int) -> None:
        moves = *self._spec.moves, (self._found[farthest], cluster)
        self._spec = PartitionSpec(self.centers, moves)

    def utilities(self) -> np.ndarray:
        return round_limbs(on_all(self._shards, self._spec.rise_limbs))

    def labelling(self) -> Labelling:
        sizes, limbs = zip(*on_all(self._shards, self._spec.sizes_and_costs), strict=True)
        return Labelling.of(self.labels, np.sum(sizes, axis=0), round_limbs(limbs))

    def _farthest(self, spec: PartitionSpec, count: int) -> list[FarthestCells]:
        offered = on_all(self._shards, partial(spec.farthest, count))
        distinct: dict[bytes, FarthestCells] = {}
        for far in sorted(offered, key=lambda far: (-far.distance, far.row)):
            distinct.setdefault((far.cells + 0.0).tobytes(), far)  # Adding 0 makes -0.0 into 0.0.
        return list(distinct.values())[:count]

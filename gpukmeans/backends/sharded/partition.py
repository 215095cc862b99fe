"""A partition that is only a description, from which each shard finds its own labels."""

import operator
import uuid
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpukmeans.backends.sharded.shard import Answer, Shards, in_order
from gpukmeans.backends.sharded.tasks import FarthestCells, PartitionSpec
from gpukmeans.core.arrays import Array
from gpukmeans.core.partition import FarthestRow, Labelling
from gpukmeans.core.radix import medians_by_radix
from gpukmeans.core.sums import Grids, Tally, round_limbs

_FIRST_FARTHEST = 4


class ShardedPartition:
    """Implements ``core.partition.Partition``."""

    def __init__(
        self,
        shards: Shards,
        centers: np.ndarray,
        given: np.ndarray | None,
        grids: Callable[[], Grids],
    ) -> None:
        """Finding the ``grids`` may take a pass over the rows, which labels alone can spare."""
        self.centers = centers
        self._shards, self._given, self._grids = shards, given, grids
        self._spec = PartitionSpec(centers)
        self._found: dict[FarthestRow, FarthestCells] = {}

    @property
    def labels(self) -> Array:
        if self._given is not None:
            return self._shards.as_stacked(self._given)
        return self._shards.stack(self._spec.labels)

    def distances(self) -> Array:
        if self._given is not None:
            placed = self._ask(PartitionSpec.placed_distances, self._spec)
            return self._shards.as_stacked(np.concatenate(in_order(dict(placed))))
        return self._shards.stack(self._spec.distances)

    def tally(self) -> Tally:
        return self._ask(PartitionSpec.tally, self._spec, self._grids())

    def medians(self) -> tuple[np.ndarray, np.ndarray]:
        asked = PartitionSpec.count_digits, self._spec, uuid.uuid4().int, self._grids()
        return medians_by_radix(partial(self._ask, *asked), self._shards.dtype, self.centers.shape)

    def counts(self) -> np.ndarray:
        return self._ask(PartitionSpec.counts, self._spec)

    def farthest_rows(self) -> Iterator[FarthestRow]:
        unmoved, done, wanted = PartitionSpec(self.centers), 0, _FIRST_FARTHEST
        while found := self._farthest(unmoved, wanted)[done:]:
            counts = self._ask(PartitionSpec.count_copies, unmoved, found)
            for far, copies in zip(found, counts.tolist(), strict=True):
                farthest = FarthestRow(far.row, far.cluster, copies, far.distance)
                self._found[farthest] = far
                yield farthest
            done, wanted = done + len(found), 4 * wanted

    def move(self, farthest: FarthestRow, cluster: int) -> None:
        moves = *self._spec.moves, (self._found[farthest], cluster)
        self._spec = PartitionSpec(self.centers, moves)

    def utilities(self) -> np.ndarray:
        return round_limbs(self._ask(PartitionSpec.rise_limbs, self._spec))

    def labelling(self) -> Labelling:
        sizes, limbs = zip(*self._ask(PartitionSpec.sizes_and_costs, self._spec), strict=True)
        return Labelling.of(self.labels, np.sum(sizes, axis=0), round_limbs(limbs))

    def _ask(self, task: Callable[..., Answer], spec: PartitionSpec, *arguments: object) -> Answer:
        """Add up the shards' answers. Each is sent only its own part of any given labels."""
        given = self._given
        each = {
            number: partial(
                task, spec if given is None else spec._replace(given=given[place]), *arguments
            )
            for number, place in enumerate(self._shards.places)
        }
        return self._shards.run(each, operator.add, reads_rows=True)

    def _farthest(self, spec: PartitionSpec, count: int) -> list[FarthestCells]:
        offered = self._ask(PartitionSpec.farthest, spec, count)
        distinct: dict[tuple[int, bytes], FarthestCells] = {}
        for far in sorted(offered, key=lambda far: (-far.distance, far.row)):
            cells = (far.cells + 0.0).tobytes()  # Adding 0 makes -0.0 into 0.0.
            distinct.setdefault((far.cluster, cells), far)
        return list(distinct.values())[:count]

"""Which rows belong to which centre: the part of the backend protocol that a step works on."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.sums import Tally


class Labelling(NamedTuple):
    labels: Array
    sizes: Array
    """Rows in each cluster, whatever their weight."""
    costs: Array
    """Weighted cost of each cluster."""
    inertia: float

    @classmethod
    def of(cls, labels: Array, sizes: Array, costs: Array) -> Self:
        return cls(labels, sizes, costs, math.fsum(to_host(costs).tolist()))


class FarthestRow(NamedTuple):
    """A row away from its centre, standing for all the equal rows of positive weight."""

    row: int
    cluster: int
    copies: int
    distance: float


class Partition(Protocol):
    """Which rows belong to which centre."""

    centers: Array

    @property
    def labels(self) -> Array: ...

    def distances(self) -> Array:
        """The reference distance from each row to its centre."""

    def tally(self) -> Tally: ...

    def medians(self) -> tuple[Array, Array]:
        """Each cluster's weighted median in each column, and whether it holds any weight."""

    def counts(self) -> Array:
        """Rows of positive weight in each cluster."""

    def farthest_rows(self) -> Iterator[FarthestRow]:
        """Distinct rows, farthest from their centre first, and then lowest index first."""

    def move(self, farthest: FarthestRow, cluster: int) -> None:
        """Give a farthest row and its copies to another cluster."""

    def utilities(self) -> Array:
        """For each centre, how far the cost would rise if its rows had to go to another."""

    def labelling(self) -> Labelling: ...

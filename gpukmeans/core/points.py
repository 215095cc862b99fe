"""The backend protocol: all that the algorithms may ask of the rows.

Its arrays belong to ``Points.xp``. Centres are float64, of shape (k, d). Nothing with one value for
each row passes through it while a fit iterates, except for labels where sizes have limits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol, TypeAlias

import numpy as np

from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, Namespace
from gpukmeans.core.metric import Metric
from gpukmeans.core.partition import Partition
from gpukmeans.core.step import Rule, State
from gpukmeans.core.sums import Extent

Parts: TypeAlias = tuple[Array, ...]

COARSE_MASK = -1 << 45
"""The bits of a float64 that hold its first 8 binary digits."""


class Points(Protocol):
    """Rows and their weights, bound to a metric and to a device."""

    xp: Namespace
    device: str
    shape: tuple[int, int]
    metric: Metric

    @property
    def extent(self) -> Extent:
        """The sizes of the cells, as stored."""

    @property
    def host_weights(self) -> np.ndarray | None:
        """Each row's pull on the centres, or ``None`` if all are 1."""

    def first_nonfinite(self) -> tuple[int, int, float]:
        """The row, column and value of the first cell that makes the extent NaN or infinite."""

    def holds_weight(self) -> bool:
        """Whether any row pulls on a centre."""

    def variance(self) -> float:
        """The weighted variance of a column, averaged over the columns, to six digits."""

    def partition(self, centers: Array, labels: np.ndarray | None = None) -> Partition:
        """Give each row to its nearest centre, or to the one that its host label names.

        This ends the life of the previous partition.
        """

    def shortlist(
        self, centers: Array, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        """The arcs of each row that has two or more, in order of row and then of cluster.

        A row has one to the centre that its host label names. It has one to each of the
        ``SHORTLIST`` centres where cost plus price is least, with ties to the lowest index, if
        that is within its own cluster's margin of the very least. No price is negative.
        """

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        """Apply ``step.step`` at least once and at most ``limit`` times."""

    def costs(self) -> Costs:
        """A fresh record for seeding, with no centre in it."""

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        """Host indices of rows drawn by weight. Rows repeat if too few have any."""

    def stored_rows(self, indices: np.ndarray) -> Array:
        """The rows at some host indices, as they are stored: on the host they may be sparse."""

    def take(self, indices: Array) -> Array:
        """Some rows in float64, as the metric sees them."""

    def subset(self, indices: Array | slice, weights: Array | None = None) -> Points:
        """Some rows with new weights, bound to the same metric and device."""

    def map_distances(self, centers: Array, f: Callable[[Array], Array]) -> Array:
        """Stack ``f`` of each block of the table of reference distances to the centres."""

    def ranked(self, centers: Array, n: int) -> Array:
        """Each row's ``n`` nearest centres and its reference distances, of shape (rows, 2, n)."""

    def map(self, f: Callable[[Array], Array]) -> Array:
        """Stack ``f`` of each block of rows, as they are stored. A block may be on any device."""

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        """Run tasks that write to separate places, in any order, and perhaps side by side."""

    def reduce(
        self, f: Callable[[Array, np.ndarray], Parts], groups: np.ndarray | None, cells: int
    ) -> Parts:
        """Add up, on the host, ``f`` of each such block and of its rows' host ``groups``, or zeros.

        Blocks have at least ``cells`` where they can, so that large parts are made seldom.
        """


def add_parts(left: Parts, right: Parts) -> Parts:
    return tuple(a + b for a, b in zip(left, right, strict=True))


class Costs(Protocol):
    """Each row's weighted cost at the nearest of the centres added so far.

    Every backend must draw the same rows. So a cost comes from the reference distance cut short by
    ``COARSE_MASK``, which a quick filter nearly always gets right, and is totalled as an integer.
    """

    def draw(self, fractions: Array) -> Array:
        """The rows at these fractions of the running total of cost, or of weight at first."""

    def add(self, centers: Array) -> None:
        """Add some centres. One that comes alone must be a row. The calls below need one."""

    def gains(self, candidates: Array) -> Array:
        """How far each of some rows would lower the total, in units that hold for this call."""

    def keep(self, choice: Array) -> None:
        """Add one of the last candidates. ``choice`` holds its place, and has shape (1,)."""

    def grow(self, fractions: Array) -> Array:
        """Apply ``seeding.add_greedily`` to the first lines, one or more. Returns their rows."""

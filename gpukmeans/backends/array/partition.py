"""A label for each row of one array."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.points import Labelling, Stray
from gpukmeans.core.sums import Tally

if TYPE_CHECKING:
    from gpukmeans.backends.array.points import ArrayPoints


class ArrayPartition:
    """Implements ``core.points.Partition``."""

    def __init__(self, points: ArrayPoints, centers: Array, labels: Array) -> None:
        self.centers = centers
        self._points = points
        self._labels = labels
        self._k = len(centers)
        self._copies: dict[Stray, Array] = {}

    @property
    def labels(self) -> Array:
        scales = self._points.scales
        # A row with no direction is equally far from every centre, and a tie goes to the first.
        return self._labels.copy() if scales is None else self._labels * (scales > 0)

    def distances(self) -> Array:
        points = self._points
        distances = points.own_distances(self.centers, self._labels, points.metric)
        if points.scales is None:
            return distances
        return points.xp.where(points.scales > 0, distances, points.RIGHT_ANGLE)

    def tally(self) -> Tally:
        return self._points.sum_rows(self._labels, self._k)

    def medians(self) -> tuple[Array, Array]:
        return self._points.medians(self._labels, self._k), self.counts() > 0

    def counts(self) -> Array:
        weights = self._points.weights
        return self._count(self._labels if weights is None else self._labels[weights > 0])

    def strays(self) -> Iterator[Stray]:
        points = self._points
        distances = self.distances() * (1.0 if points.weights is None else points.weights > 0)
        # The labels are the backend's cache, which a move must not touch.
        self._labels = self._labels.copy()
        while float(distances[row := int(distances.argmax())]) > points.metric.resolution:
            copies = self._equal_rows(row, points.xp.flatnonzero(distances == distances[row]))
            distances[copies] = 0
            stray = Stray(row, int(self._labels[row]), len(copies))
            self._copies[stray] = copies
            yield stray

    def move(self, stray: Stray, cluster: int) -> None:
        self._labels[self._copies[stray]] = cluster

    def utilities(self) -> Array:
        points, cost = self._points, self._points.metric.cost

        def rise(table: Array) -> Array:
            lines, nearest = points.xp.arange(len(table)), table.argmin(axis=1)
            present = cost(table[lines, nearest])
            table[lines, nearest] = math.inf
            return cost(table.min(axis=1)) - present

        rises = points.map_distances(self.centers, rise)
        return points.totals(rises, points.weights, self._labels, self._k)

    def labelling(self) -> Labelling:
        points, labels, distances = self._points, self.labels, self.distances()
        costs = points.totals(points.metric.cost(distances), points.given_weights, labels, self._k)
        return Labelling(labels, self._count(labels), costs, math.fsum(to_host(costs).tolist()))

    def _count(self, labels: Array) -> Array:
        return self._points.xp.bincount(labels, minlength=self._k)

    def _equal_rows(self, row: int, among: Array) -> Array:
        if len(among) == 1:
            return among
        points = self._points
        wanted = points.take(slice(row, row + 1))
        parts = slices(len(among), points.block_cells // points.shape[1])
        equal = [(points.take(among[part]) == wanted).all(axis=1) for part in parts]
        return among[points.xp.concatenate(equal)]

"""A label for each row of one array."""

from collections.abc import Iterator

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.core.arrays import Array, slices
from gpukmeans.core.partition import FarthestRow, Labelling
from gpukmeans.core.sums import Tally, round_limbs

_ROWS_AT_ONCE = 1 << 20  # Bounds the temporary arrays, where the rows themselves are on disk.


class ArrayPartition:
    """Implements ``core.points.Partition``."""

    def __init__(self, points: ArrayPasses, centers: Array, labels: Array | None) -> None:
        """With no ``labels``, each row goes to its nearest centre."""
        self.centers = centers
        self._points = points
        self._is_nearest = labels is None
        self._labels = points.nearest_labels(centers) if labels is None else labels
        self._k, self._relabelled = len(centers), False
        self._copies: dict[FarthestRow, Array] = {}

    @property
    def labels(self) -> Array:
        scales = self._points.scales if self._is_nearest else None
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

    def sizes(self) -> Array:
        return self._points.count_labels(self.labels, self._k)

    def counts(self) -> Array:
        weights = self._points.weights
        labels = self._labels if weights is None else self._labels[weights > 0]
        return self._points.count_labels(labels, self._k)

    def farthest_rows(self) -> Iterator[FarthestRow]:
        points, distances = self._points, self.held_distances()
        while (far := float(distances[row := int(distances.argmax())])) > points.metric.resolution:
            cluster = int(self._labels[row])
            copies = self._equal_rows(row, self.rows_at(distances == far, cluster))
            distances[copies] = 0
            farthest = FarthestRow(row, cluster, len(copies), far)
            self._copies[farthest] = copies
            yield farthest

    def move(self, farthest: FarthestRow, cluster: int) -> None:
        self.relabel(self._copies[farthest], cluster)

    def utilities(self) -> Array:
        return self._points.xp.asarray(round_limbs([self.rise_limbs()]))

    def labelling(self) -> Labelling:
        costs, labels = self._points.xp.asarray(round_limbs([self.cost_limbs()])), self.labels
        return Labelling.of(labels, self._points.count_labels(labels, self._k), costs)

    # Shards are asked for these too.

    def held_distances(self) -> Array:
        """The distances, with 0 for a row of no weight."""
        weights, distances = self._points.weights, self.distances()
        return distances if weights is None else distances * (weights > 0)

    def relabel(self, rows: Array, cluster: int) -> None:
        if not self._relabelled:  # So far the labels are the backend's cache.
            self._labels, self._relabelled = self._labels.copy(), True
        self._labels[rows] = cluster

    def rows_at(self, chosen: Array, cluster: int) -> Array:
        """The chosen rows of one cluster. Limits on size can put equal rows in several."""
        return self._points.xp.flatnonzero(chosen & (self._labels == cluster))

    def rows_equal_to(self, cells: Array, among: Array) -> Array:
        points = self._points
        parts = slices(len(among), points.block_cells // points.shape[1])
        equal = [(points.take(among[part]) == cells).all(axis=1) for part in parts]
        return among[points.xp.concatenate(equal)] if equal else among

    def cost_limbs(self) -> np.ndarray:
        points, weights = self._points, self._points.given_weights
        labels = self._labels if points.scales is None else self.labels
        if points.shape[0] <= _ROWS_AT_ONCE:
            return points.limbs(points.metric.cost(self.distances()), weights, labels, self._k)
        limbs = []
        for rows in slices(points.shape[0], _ROWS_AT_ONCE):
            part = points.subset(rows, None if weights is None else weights[rows])
            limbs.append(type(self)(part, self.centers, labels[rows]).cost_limbs())
        return np.concatenate(limbs)

    def rise_limbs(self) -> np.ndarray:
        points, cost = self._points, self._points.metric.cost
        distances = points.ranked(self.centers, 2)[:, 1]
        rises = cost(distances[:, 1]) - cost(distances[:, 0])
        return points.limbs(rises, points.weights, self._labels, self._k)

    def _equal_rows(self, row: int, among: Array) -> Array:
        if len(among) == 1:
            return among
        return self.rows_equal_to(self._points.take(slice(row, row + 1)), among)

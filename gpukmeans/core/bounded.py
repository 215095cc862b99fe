"""The cheapest assignment of rows to centres that keeps each cluster's size within limits.

It is a transportation problem, as Bradley, Bennett and Demiriz saw in "Constrained k-means
clustering" (2000). In its solution each centre has a price, and each row goes where cost plus price
is least. Prices change little from step to step, so the last ones tell which rows are near a
border. A *round* lists those rows' arcs in one pass, and solves for them alone.

This is column generation. The arcs always include the last assignment, so every round meets the
limits and none raises the cost. Once a pass finds no row a better arc, the assignment is the best.
All but the pass is worked out on the host, so that every device gives the same labels.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from gpukmeans.core import transport
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.coreset import count_held
from gpukmeans.core.points import Points
from gpukmeans.core.rounding import whole_rows

_PATIENT_ROUNDS = 100
"""After these, a round must list a new arc. So they end, whatever rounding does to prices."""
_ROUNDING = 1e-13
"""The relative error that a price may have, after all the paths that have added to it."""
_BLOCK_CELLS = 1 << 24
# The first prices come from a sample: a share of the rows, within these numbers for each centre.
_ROWS_FOR_ONE_DRAWN, _FEWEST_DRAWN, _MOST_DRAWN = 8, 6, 256
_DEVIATIONS_LISTED = 6.4
_SOUND_GAIN = 0.25
"""Prices are sound if a round gains this share of what they promise."""
_MARGIN_KEPT, _RANGE_GROWTH = 0.3, 0.125
_STEPS_IN_A_MARGIN = 8


class Limits(NamedTuple):
    """Bounds on each cluster's load, in whole units, which add exactly. They must be possible."""

    least: int
    most: int
    units: np.ndarray | None
    """Each row's weight as int64, or ``None`` if each is one unit."""
    augment: transport.Augment

    def units_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), np.int64) if self.units is None else self.units[rows]

    def loads(self, labels: np.ndarray, k: int) -> np.ndarray:
        loads = np.zeros(k, np.int64)
        np.add.at(loads, labels, 1 if self.units is None else self.units)
        return loads

    def allow(self, labels: np.ndarray, k: int) -> bool:
        loads = self.loads(labels, k)
        return bool(self.least <= loads.min() and loads.max() <= self.most)


class Assignment(NamedTuple):
    """Host arrays that pass from one round to the next."""

    labels: np.ndarray
    loads: np.ndarray
    prices: np.ndarray
    margins: np.ndarray
    """How near a border each cluster's rows must be to be listed."""
    pending: tuple[np.ndarray, np.ndarray] | None
    """If the labels break the limits, the rows and clusters of arcs by which they can be met."""


def first_guess(points: Points, limits: Limits, centers: Array) -> Assignment:
    """Where each row would go at the prices that suit a sample, or else at no prices."""
    k, n_rows = len(centers), points.shape[0]
    size = min(count_held(points) // _ROWS_FOR_ONE_DRAWN, _MOST_DRAWN * k)
    prices, margins = np.zeros(k), np.full(k, np.inf)
    if size >= _FEWEST_DRAWN * k:
        total = n_rows if limits.units is None else int(limits.units.sum())
        drawn = np.sort(points.sample(size, np.random.default_rng(0), replace=True))
        sample = points.subset(points.xp.asarray(drawn))
        least, most = limits.least * size // total, -(-limits.most * size // total)
        scaled = Limits(least, most, None, limits.augment)
        found = improved(sample, scaled, centers, first_guess(sample, scaled, centers))
        prices, margins = found.prices, _first_margins(sample, centers, found)
    labels = cheapest(points, centers, prices, np.zeros(n_rows, np.int32))
    loads = limits.loads(labels, k)
    return Assignment(labels, loads, prices, margins, _north_west_corner(labels, loads, limits))


def cheapest(points: Points, centers: Array, prices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's centre of least cost plus price. It is quickest if ``labels`` are nearly those."""
    prices, labels = prices - prices.min(), labels.copy()
    arcs = points.shortlist(centers, prices, labels, np.zeros(len(prices)))
    best = np.flatnonzero(arcs.regrets(prices) == 0)
    firsts = best[np.diff(arcs.rows[best], prepend=-1) > 0]
    labels[arcs.rows[firsts]] = arcs.clusters[firsts]
    return labels


def improved(
    points: Points, limits: Limits, centers: Array, last: Assignment, roughly: bool = False
) -> Assignment:
    """The best assignment to these centres or, ``roughly``, one whose prices have proved sound."""
    known = None if last.pending is None else _measured(points, centers, *last.pending)
    gain, n_known = 0.0, 0
    for done in count():
        prices = last.prices - last.prices.min()
        arcs = points.shortlist(centers, prices, last.labels, last.margins)
        if limits.units is not None:
            arcs = arcs.at(limits.units[arcs.rows] > 0)
        own = np.flatnonzero(last.labels[arcs.rows] == arcs.clusters)
        regrets = arcs.regrets(prices)[own]
        if done and (regrets <= _ROUNDING * (arcs.costs[own] + prices.max())).all():
            break
        # No assignment can gain more than the rows would if each went where it likes.
        most_gain = _weighted_total(regrets, arcs.rows[own], limits)
        known = arcs if known is None else arcs.union(known)
        if done >= _PATIENT_ROUNDS and len(known.rows) == n_known:
            break
        n_known = len(known.rows)
        del arcs, own, regrets
        before, last = last.labels, _solved(known, last, limits, is_first=not done)
        moved = known.at((before != last.labels)[known.rows])
        gain += max(_cost_of(before, moved, limits) - _cost_of(last.labels, moved, limits), 0)
        if roughly and gain > _SOUND_GAIN * most_gain:
            break
    return last


def _solved(arcs: Arcs, last: Assignment, limits: Limits, is_first: bool) -> Assignment:
    """The best assignment along some arcs."""
    k, loads, owners = len(last.prices), last.loads.copy(), last.labels[arcs.rows]
    flows = limits.units_of(arcs.rows) * (owners == arcs.clusters)
    margins = np.where(last.margins < np.inf, last.margins, 0.0)
    prices = transport.solve(
        arcs, flows, loads, limits[:2], last.prices, margins / _STEPS_IN_A_MARGIN, limits.augment
    )
    labels, used, pending = last.labels.copy(), np.flatnonzero(flows), None
    labels[arcs.rows[used]] = arcs.clusters[used]
    if len(split := used[flows[used] < limits.units_of(arcs.rows[used])]):
        pending = arcs.rows[split], arcs.clusters[split]
        chosen = whole_rows(pending[0].tolist(), pending[1].tolist(), flows[split].tolist())
        labels[list(chosen)] = list(chosen.values())
        loads = limits.loads(labels, k)

    if limits.least == limits.most:  # Only differences matter, so nothing else stops a drift.
        prices -= _median(prices)
    # A cluster that lacks arcs may get an absurd price, which would draw every row in the next
    # pass. Clipping keeps each price's sign, so prices at which no row would move remain a proof.
    if is_first and last.prices.any():
        low, high = min(last.prices.min(), 0), max(last.prices.max(), 0)
        growth = _RANGE_GROWTH * (high - low)
        prices = prices.clip(low - growth, high + growth)
    # A border has moved by the difference of its two prices' changes, and may do so again.
    changes = prices - last.prices
    shifts = np.bincount(owners, abs(changes[arcs.clusters] - changes[owners]), k)
    shifts = shifts / np.bincount(owners[owners != arcs.clusters], minlength=k).clip(1)
    margins = np.maximum(shifts + _median(shifts) / 2, _MARGIN_KEPT * margins)
    return Assignment(labels, loads, prices, margins, pending)


def _first_margins(sample: Points, centers: Array, found: Assignment) -> np.ndarray:
    """Margins that list enough arcs to make up for the sample's error in each cluster's size."""
    prices, k = found.prices - found.prices.min(), len(found.prices)
    arcs = sample.shortlist(centers, prices, found.labels, np.full(k, np.inf))
    regrets, owners = arcs.regrets(prices), found.labels[arcs.rows]
    in_order = np.append(regrets[np.lexsort((regrets, owners))], 0.0)
    counts, sizes = np.bincount(owners, minlength=k), found.loads
    # Each row's own arc comes first, with no regret.
    wanted = sizes + np.ceil(_DEVIATIONS_LISTED * np.sqrt(sizes)).astype(np.intp)
    return in_order[counts.cumsum() - counts + np.minimum(wanted, counts - 1).clip(0)]


def _cost_of(labels: np.ndarray, arcs: Arcs, limits: Limits) -> float:
    own = arcs.at(labels[arcs.rows] == arcs.clusters)
    return _weighted_total(own.costs, own.rows, limits)


def _weighted_total(values: np.ndarray, rows: np.ndarray, limits: Limits) -> float:
    """Scaled down, so that it cannot overflow."""
    return float((values * np.ldexp(limits.units_of(rows), -62)).sum())


def _median(values: np.ndarray) -> float:
    return np.sort(values)[len(values) // 2]


def _measured(points: Points, centers: Array, rows: np.ndarray, clusters: np.ndarray) -> Arcs:
    distances = np.empty(len(rows))
    for part in slices(len(rows), _BLOCK_CELLS // points.shape[1]):
        some = points.subset(points.xp.asarray(rows[part]))
        distances[part] = to_host(some.partition(centers, clusters[part]).distances())
    return Arcs(rows, clusters, points.metric.cost(distances))


def _north_west_corner(
    labels: np.ndarray, loads: np.ndarray, limits: Limits
) -> tuple[np.ndarray, np.ndarray]:
    """Arcs that meet the limits at whatever cost: surplus rows fill the short clusters in turn."""
    targets = loads.clip(limits.least, limits.most)
    spare = int(loads.sum()) - sum(targets.tolist())
    for cluster, target in enumerate(targets.tolist()):
        targets[cluster] = min(max(target + spare, limits.least), limits.most)
        spare -= int(targets[cluster]) - target
    # NumPy sorts narrow integers in linear time.
    order = labels.astype(np.min_scalar_type(len(loads))).argsort(kind="stable")
    units = limits.units_of(order)
    past_target = units.cumsum() - (loads.cumsum() - loads + targets)[labels[order]]
    surplus = np.minimum(past_target, units)
    ends, gaps = surplus[surplus > 0].cumsum(), np.maximum(targets - loads, 0).cumsum()
    cuts = np.union1d(ends, gaps[gaps > 0])
    rows, clusters = order[surplus > 0][ends.searchsorted(cuts)], gaps.searchsorted(cuts)
    return np.append(rows, rows), np.append(clusters.astype(np.int32), labels[rows])

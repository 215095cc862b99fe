"""Seeding's passes over the rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.cpu.jit import inline, kernel, unordered
from gpukmeans.backends.cpu.reference import reference
from gpukmeans.backends.cpu.storage import cell, factor, fits_float32, prefetch
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.tiles import add_magnitude, add_square, panels_of
from gpukmeans.backends.cpu.vectors import load, splat, store
from gpukmeans.backends.threads import for_each
from gpukmeans.core.points import COARSE_MASK

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.points import CpuPoints

_WIDE = 24
_BLOCK = 512


class Trial(NamedTuple):
    """Rows, and candidates to join their centres."""

    rows: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    power: int
    root: bool
    """The cost is the square root of the reference distance."""
    share: float
    """Otherwise it is this share of it."""
    candidates: np.ndarray
    panels: np.ndarray
    quick_candidates: np.ndarray
    """In the narrowest float that holds them and the rows exactly."""
    error: float
    underflow: float


class CpuCosts(ArrayCosts):
    points: CpuPoints

    def __init__(self, points: CpuPoints) -> None:
        super().__init__(points)
        self._gainers = np.empty(points.shape[0], np.uint32)
        """A bit for each of the last candidates that would lower the row's cost."""

    def draw(self, fractions: np.ndarray) -> np.ndarray:
        drawn = np.full(len(fractions), self.first_held)
        running = np.empty(-(-len(self.costs) // _BLOCK), np.int64)
        _draw(self.costs, self.units_per_cost, fractions, running, drawn)
        return drawn

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        trial = self._trial = _new_trial(self.points, candidates)
        n_rows, n_columns = self.points.shape
        found = []

        def task(part: slice) -> None:
            gains, sums = np.zeros(len(candidates), np.int64), np.empty(trial.panels[:, 0].size)
            state = self.costs, self.units_per_cost, self._gainers
            _total_gains(trial, part.start, part.stop, *state, sums, gains)
            found.append(gains)

        for_each(task, row_ranges(n_rows, 2 * len(candidates) * (n_columns + 8)))
        return sum(found[1:], found[0])

    def keep(self, choice: np.ndarray) -> None:
        n_rows, n_columns = self.points.shape
        state = int(choice[0]), self._gainers, self.costs
        for_each(
            lambda part: _lower(self._trial, part.start, part.stop, *state),
            row_ranges(n_rows, 10 + n_columns // 2, 4 * n_columns),
        )
        self.store(self.costs)


def _new_trial(points: CpuPoints, candidates: np.ndarray) -> Trial:
    metric, n_columns = points.metric, points.shape[1]
    quick = np.finfo(np.float32 if fits_float32(points.cells) and not metric.unit_rows else float)
    root = metric.power == 2 and not (metric.squared_cost or metric.unit_rows)
    return Trial(
        *points.kernel_data,
        power=metric.power,
        root=root,
        share=0.5 if metric.unit_rows else 1.0,
        candidates=candidates,
        panels=panels_of(candidates if n_columns < _WIDE else candidates[:, :1]),
        quick_candidates=candidates.astype(quick.dtype),
        error=(n_columns + 8) * float(quick.eps),
        underflow=n_columns * float(quick.smallest_normal),
    )


@kernel
def _total_gains(
    trial: Trial,
    start: int,
    stop: int,
    costs: np.ndarray,
    units_per_cost: float,
    gainers: np.ndarray,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    narrow = trial.rows.shape[1] < _WIDE
    for row in range(start, stop):
        if narrow:
            _distances_in_lanes(trial, row, sums)
        else:
            prefetch(trial.rows, min(row + 2, stop - 1), 0, trial.rows.shape[1])
        present, bits = costs[np.uintp(row)], 0
        for candidate in range(len(gains)):
            distance = sums[candidate] if narrow else _coarsely_right(trial, row, candidate)
            gain = max(present - _cost(trial, row, distance), 0.0)
            gains[candidate] += np.int64(gain * units_per_cost)
            bits |= (gain > 0) << candidate
        gainers[np.uintp(row)] = bits


@kernel
def _lower(
    trial: Trial, start: int, stop: int, choice: int, gainers: np.ndarray, costs: np.ndarray
) -> None:
    for row in range(start, stop):
        if gainers[np.uintp(row)] >> choice & 1:
            costs[row] = _cost(trial, row, _coarsely_right(trial, row, choice))


@inline
def _distances_in_lanes(trial: Trial, row: int, out: np.ndarray) -> None:
    """The reference distance to each candidate. For narrow rows it costs less than a filter."""
    n_panels, n_columns, lanes = trial.panels.shape
    scale = factor(trial.scales, row)
    for panel in range(n_panels):
        sums = splat(0.0)
        for j in range(n_columns):
            x = splat(np.float64(cell(trial.rows, row, j)) * scale)
            c = load(trial.panels, (panel * n_columns + j) * lanes)
            sums = add_square(sums, x, c) if trial.power == 2 else add_magnitude(sums, x, c)
        store(out, panel * lanes, sums)


@inline
def _coarsely_right(trial: Trial, row: int, candidate: int) -> float:
    """A distance whose first digits are the reference's."""
    if not trial.scales.size:
        quick = _quick_distance(trial.rows, row, trial.quick_candidates, candidate, trial.power)
        doubt = quick * trial.error + trial.underflow
        if quick < np.inf and _coarse(quick - doubt) == _coarse(quick + doubt):
            return quick
    scale = factor(trial.scales, row)
    return reference(trial.rows, row, scale, trial.candidates, candidate, trial.power)


@unordered
def _quick_distance(rows: np.ndarray, row: int, others: np.ndarray, other: int, power: int) -> Any:
    real = others.dtype.type
    distance = real(0)
    for j in range(rows.shape[1]):
        difference = real(cell(rows, row, j)) - cell(others, other, j)
        distance += difference * difference if power == 2 else abs(difference)
    return np.float64(distance)


@inline
def _coarse(distance: float) -> float:
    return np.int64(np.float64(distance).view(np.int64) & COARSE_MASK).view(np.float64)


@inline
def _cost(trial: Trial, row: int, distance: float) -> float:
    coarse = _coarse(distance)
    return (np.sqrt(coarse) if trial.root else coarse * trial.share) * factor(trial.weights, row)


@kernel
def _draw(
    costs: np.ndarray,
    units_per_cost: float,
    fractions: np.ndarray,
    running: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Total the costs by blocks, then walk just the block that holds each target."""
    total = np.int64(0)
    for block in range(len(running)):
        running[block] = total
        part = costs[block * _BLOCK : (block + 1) * _BLOCK]
        for i in range(len(part)):
            total += np.int64(part[i] * units_per_cost)
    for draw in range(len(fractions) if total else 0):
        target, block = min(np.int64(fractions[draw] * total), total - 1), 0
        while block + 1 < len(running) and running[block + 1] <= target:
            block += 1
        row, reached = block * _BLOCK - 1, running[block]
        while reached <= target:
            row += 1
            reached += np.int64(costs[row] * units_per_cost)
        drawn[draw] = row

"""Seeding's passes over the rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.prices import (
    BLOCK,
    Pricing,
    Trial,
    measure,
    new_space,
    new_trial,
    price,
)
from gpukmeans.backends.cpu.storage import factor
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.caching import cached_property

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.points import CpuPoints

_STRETCH = 512


class QuicklyDrawnCosts(ArrayCosts):
    def draw(self, fractions: np.ndarray) -> np.ndarray:
        drawn = np.full(len(fractions), self.first_held)
        running = np.empty(-(-len(self.costs) // _STRETCH), np.int64)
        _draw(self.costs, self.units_per_cost, fractions, running, drawn)
        return drawn


class CpuCosts(QuicklyDrawnCosts):
    points: CpuPoints

    def add(self, centers: np.ndarray) -> None:
        if len(centers) > 1 or not self._unseeded:
            super().add(centers)
            return
        self.costs, self._unseeded = np.full(len(self.costs), np.inf), False
        self._trial, self._gainers[:] = new_trial(self.points, centers), 1
        self.keep(np.zeros(1, int))

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        trial = self._trial = new_trial(self.points, candidates)
        (n_rows, n_columns), found = self.points.shape, []

        def task(part: slice) -> None:
            gains = np.zeros(len(candidates), np.int64)
            state = self.costs, self.units_per_cost, self._gainers
            _total_gains(
                trial, new_space(trial), *self._pricing, part.start, part.stop, *state, gains
            )
            found.append(gains)

        for_each(task, row_ranges(n_rows, (len(candidates) + 2) * (n_columns + 8)))
        return sum(found[1:], found[0])

    def keep(self, choice: np.ndarray) -> None:
        (n_rows, n_columns), trial = self.points.shape, self._trial

        def task(part: slice) -> None:
            state = int(choice[0]), self._gainers, self.costs
            _lower(trial, new_space(trial), *self._pricing, part.start, part.stop, *state)

        for_each(task, row_ranges(n_rows, 6 + n_columns // 2, 4 * (n_columns + 8)))
        self.store(self.costs)

    @cached_property
    def _gainers(self) -> np.ndarray:
        """For each row, a bit for each of the last candidates that would lower its cost."""
        return np.empty(len(self.costs), np.uint32)

    @cached_property
    def _pricing(self) -> tuple[Pricing, np.ndarray]:
        return Pricing.of(self.points.metric), self.points.kernel_data[2]


@kernel
def _total_gains(
    trial: Trial,
    space: Any,
    pricing: Pricing,
    weights: np.ndarray,
    start: int,
    stop: int,
    costs: np.ndarray,
    units_per_cost: float,
    gainers: np.ndarray,
    gains: np.ndarray,
) -> None:
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        present, bits, own_weights = costs[first:], gainers[first:], weights[first:]
        for i in range(count):
            space.picks[i], bits[i] = first + i, 0
        measure(trial, space, count, 0, len(gains))
        for candidate in range(len(gains)):
            prices, bit, total = space.distances[candidate], np.uint32(1 << candidate), 0
            for i in range(count):
                prices[i] = price(pricing, prices[i])
            for i in range(count if weights.size else 0):
                prices[i] *= own_weights[i]
            for i in range(count):
                gain = present[i] - prices[i]
                total += int((gain if gain > 0 else 0.0) * units_per_cost)
                bits[i] |= bit if gain > 0 else np.uint32(0)
            gains[candidate] += total


@kernel
def _lower(
    trial: Trial,
    space: Any,
    pricing: Pricing,
    weights: np.ndarray,
    start: int,
    stop: int,
    choice: int,
    gainers: np.ndarray,
    costs: np.ndarray,
) -> None:
    while start < stop:
        count = 0
        while count < BLOCK and start < stop:
            space.picks[np.uintp(count)] = start
            count += gainers[np.uintp(start)] >> choice & 1
            start += 1
        measure(trial, space, count, choice, choice + 1)
        for i, row in enumerate(space.picks[:count]):
            costs[row] = price(pricing, space.distances[choice, i]) * factor(weights, row)


@kernel
def _draw(
    costs: np.ndarray,
    units_per_cost: float,
    fractions: np.ndarray,
    running: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Total the costs by stretches, then walk just the stretch that holds each target."""
    total = np.int64(0)
    for stretch in range(len(running)):
        running[stretch] = total
        part = costs[stretch * _STRETCH : (stretch + 1) * _STRETCH]
        for i in range(len(part)):
            total += np.int64(part[i] * units_per_cost)
    for draw in range(len(fractions) if total else 0):
        target, stretch = min(np.int64(fractions[draw] * total), total - 1), 0
        while stretch + 1 < len(running) and running[stretch + 1] <= target:
            stretch += 1
        row, reached = stretch * _STRETCH - 1, running[stretch]
        while reached <= target:
            row += 1
            reached += np.int64(costs[row] * units_per_cost)
        drawn[draw] = row

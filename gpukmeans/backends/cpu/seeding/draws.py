"""Drawing rows by cost: total the costs by stretches, then walk the stretch with each target."""

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.vectors import keep_rolled

STRETCH = 256


class QuicklyDrawnCosts(ArrayCosts):
    def draw(self, fractions: np.ndarray) -> np.ndarray:
        drawn = np.empty(len(fractions), np.intp)
        totals = np.empty(-(-len(self.costs) // STRETCH), np.int64)
        _draw(self.costs, self.units_per_cost, fractions, int(self.first_held), totals, drawn)
        return drawn


@kernel
def _draw(
    costs: np.ndarray,
    units_per_cost: float,
    fractions: np.ndarray,
    first_held: int,
    totals: np.ndarray,
    drawn: np.ndarray,
) -> None:
    total_stretches(costs, units_per_cost, 0, len(costs), totals)
    walk(costs, units_per_cost, fractions, first_held, totals, drawn)


@inline
def total_stretches(
    costs: np.ndarray, units_per_cost: float, start: int, stop: int, totals: np.ndarray
) -> None:
    for first in range(start, stop, STRETCH):
        total = 0
        for row in range(first, min(first + STRETCH, stop)):
            total += int(costs[np.uintp(row)] * units_per_cost)
        totals[np.uintp(first // STRETCH)] = total


@inline
def walk(
    costs: np.ndarray,
    units_per_cost: float,
    fractions: np.ndarray,
    first_held: int,
    totals: np.ndarray,
    drawn: np.ndarray,
) -> None:
    total = 0
    for each in totals:
        keep_rolled()
        total += each
    for draw, fraction in enumerate(fractions):
        left, stretch = min(int(fraction * total), total - 1), 0
        while totals[np.uintp(stretch)] <= left:
            left, stretch = left - totals[np.uintp(stretch)], stretch + 1
        row = stretch * STRETCH - 1
        while left >= 0:
            row += 1
            left -= int(costs[np.uintp(row)] * units_per_cost)
        drawn[draw] = row if total else first_held

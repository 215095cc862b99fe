"""Drawing rows by cost: total the costs in segments of rows, then walk to each target."""

import numpy as np

from gpukmeans.backends.array.costs import ArrayCosts, in_units, targets_at
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.vectors import keep_rolled

SEGMENT = 256


class SegmentedCosts(ArrayCosts):
    def draw(self, fractions: np.ndarray) -> np.ndarray:
        if self._unseeded and self.points.weights is None:  # Every row has the same cost.
            each = in_units(self.costs[:1], self.units_per_cost)
            return targets_at(fractions, each * len(self.costs)) // each
        drawn = np.empty(len(fractions), np.intp)
        totals = np.empty(-(-len(self.costs) // SEGMENT), np.int64)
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
    """Fill ``drawn`` (m,) with the rows at ``fractions`` (m,) of the running total of the costs.

    They are the very rows of ``ArrayCosts.draw``. ``costs`` is (n,), and ``totals`` (segments,) is
    scratch space.
    """
    total_segments(costs, units_per_cost, 0, len(costs), totals)
    walk(costs, units_per_cost, fractions, first_held, totals, drawn)


@inline
def total_segments(
    costs: np.ndarray, units_per_cost: float, start: int, stop: int, totals: np.ndarray
) -> None:
    """Total the costs of each segment within ``start:stop``, in whole units."""
    for first in range(start, stop, SEGMENT):
        total = 0
        for row in range(first, min(first + SEGMENT, stop)):
            total += int(costs[np.uintp(row)] * units_per_cost)
        totals[np.uintp(first // SEGMENT)] = total


@inline
def walk(
    costs: np.ndarray,
    units_per_cost: float,
    fractions: np.ndarray,
    first_held: int,
    totals: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Find each fraction's segment, and then its row. With no cost left, it is ``first_held``."""
    total = 0
    for each in totals:
        keep_rolled()
        total += each
    for draw, fraction in enumerate(fractions):
        left, segment = min(int(fraction * total), total - 1), 0
        while totals[np.uintp(segment)] <= left:
            left, segment = left - totals[np.uintp(segment)], segment + 1
        row = segment * SEGMENT - 1
        while left >= 0:
            row += 1
            left -= int(costs[np.uintp(row)] * units_per_cost)
        drawn[draw] = row if total else first_held

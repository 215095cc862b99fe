"""Seeding's passes over sparse rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.seeding.draws import QuicklyDrawnCosts
from gpukmeans.backends.cpu.seeding.prices import Pricing, coarse, price
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.sparse.reference import Cells, reference
from gpukmeans.backends.cpu.sparse.sieve import (
    Scratch,
    Sieve,
    bound,
    new_scratch,
    new_sieve,
    work_per_row,
)
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.sparse.points import CpuSparsePoints


class CpuSparseCosts(QuicklyDrawnCosts):
    points: CpuSparsePoints
    _sieve: Sieve | None = None

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        points = self.points
        cells, metric, count = points.cells, points.metric, len(candidates)
        masses = points.weigh(candidates, metric)
        sieve = self._sieve = new_sieve(masses, metric.is_l2, self._sieve)
        pricing = Pricing.of(metric)
        # Beside a row's cells, a cost for each candidate is small, and it saves a second pass.
        self._lowered = np.empty((count, points.shape[0]))
        found = []

        def task(part: slice) -> None:
            gains, scratch = np.zeros(count, np.int64), new_scratch(cells, count)
            state = self.costs, self.units_per_cost, self._lowered
            _total_gains(cells, part.start, part.stop, sieve, scratch, pricing, *state, gains)
            found.append(gains)

        for_each(task, row_ranges(points.shape[0], work_per_row(cells, count)))
        return sum(found[1:], found[0])

    def keep(self, choice: np.ndarray) -> None:
        self.store(self._lowered[choice][0])


@kernel
def _total_gains(
    cells: Cells,
    start: int,
    stop: int,
    sieve: Sieve,
    scratch: Scratch,
    pricing: Pricing,
    costs: np.ndarray,
    units_per_cost: float,
    lowered: np.ndarray,
    gains: np.ndarray,
) -> None:
    for row in range(start, stop):
        bound(cells, row, sieve, scratch)
        present, weight = costs[row], factor(cells.weights, row)
        for each in range(len(gains)):
            low, high = scratch.low[each], scratch.high[each]
            cost = price(pricing, low) * weight
            if (cost < present) & (coarse(low) != coarse(high)):
                exact = reference(cells, row, sieve.masses, each, sieve.is_l2, scratch.terms)
                cost = price(pricing, exact) * weight
            lowered[each, row] = cost = min(cost, present)
            gains[each] += np.int64((present - cost) * units_per_cost)

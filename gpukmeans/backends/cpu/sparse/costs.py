"""Seeding's passes over sparse rows."""

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu.conversion import coarse, cost_of
from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.seeding.draws import SegmentedCosts
from gpukmeans.backends.cpu.simd.cells import factor
from gpukmeans.backends.cpu.sparse.filter import (
    Filter,
    Scratch,
    bound_distances,
    new_filter,
    new_scratch,
    work_per_row,
)
from gpukmeans.backends.cpu.sparse.reference import Csr, norms_of, reference
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import add_up


class CpuSparseCosts(SegmentedCosts):
    def __init__(self, points: ArrayPasses, csr: Csr) -> None:
        super().__init__(points)
        self._csr, self._metric = csr, points.metric
        self._filter: Filter | None = None

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        csr, n_rows, count = self._csr, len(self.costs), len(candidates)
        is_l2, conversion = self._metric.is_l2, int(self._metric.cost)
        filter_ = self._filter = new_filter(norms_of(candidates, is_l2), is_l2, self._filter)
        # Beside a row's cells, a cost for each candidate is small, and it saves a second pass.
        self._lowered = np.empty((count, n_rows))

        def task(part: slice) -> np.ndarray:
            gains, scratch = np.zeros(count, np.int64), new_scratch(csr, count)
            state = self.costs, self.units_per_cost, self._lowered
            _total_gains(csr, part.start, part.stop, filter_, scratch, conversion, *state, gains)
            return gains

        return add_up(task, row_ranges(n_rows, work_per_row(csr, count)))

    def keep(self, choice: np.ndarray) -> None:
        self.store(self._lowered[choice][0])


@kernel
def _total_gains(
    csr: Csr,
    start: int,
    stop: int,
    filter_: Filter,
    scratch: Scratch,
    conversion: int,
    costs: np.ndarray,
    units_per_cost: float,
    lowered: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add to ``gains`` (candidates,) how far each would lower the costs of rows ``start:stop``.

    The filter holds the candidates. ``costs`` is (n,), and ``lowered`` (candidates, n) gets the
    costs that each would leave. Both results have the bits of ``ArrayCosts``.
    """
    for row in range(start, stop):
        bound_distances(csr, row, filter_, scratch)
        present, weight = costs[row], factor(csr.weights, row)
        for each in range(len(gains)):
            low, high = scratch.low[each], scratch.high[each]
            cost = cost_of(conversion, low) * weight
            if (cost < present) & (coarse(low) != coarse(high)):
                exact = reference(csr, row, filter_.norms, each, filter_.is_l2, scratch.terms)
                cost = cost_of(conversion, exact) * weight
            lowered[each, row] = cost = min(cost, present)
            gains[each] += np.int64((present - cost) * units_per_cost)

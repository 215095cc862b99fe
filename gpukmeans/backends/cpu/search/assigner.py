"""The labels and bounds that carry over from one set of k centres to the next."""

import threading
from collections.abc import Callable

import numpy as np

from gpukmeans.backends.cpu.jit import by_type, kernel
from gpukmeans.backends.cpu.reference import nearly_reference
from gpukmeans.backends.cpu.search import few, lanes, panels
from gpukmeans.backends.cpu.search.bounds import GROW, SPAN, Bounds, Scratch, loosen
from gpukmeans.backends.cpu.search.filters import place
from gpukmeans.backends.cpu.search.plan import (
    ForFew,
    ForLanes,
    ForPanels,
    new_bounds,
    new_scratch,
    new_sieve,
    plan_for,
)
from gpukmeans.backends.cpu.search.settle import in_filter_units
from gpukmeans.backends.cpu.search.sieve import LANES, Sieve
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each

_SEARCHES = {ForLanes: lanes.search, ForFew: few.search, ForPanels: panels.search}

_search = by_type(
    lambda rows, scales, sieve, bounds, scratch, count: _SEARCHES[scratch.instance_class],
    like=lanes.search,
)
"""Update the label and bounds of the first ``count`` active rows. Returns the scores it took."""


class Assigner:
    def __init__(
        self,
        rows: np.ndarray,
        scales: np.ndarray,
        power: int,
        sample: Callable[[slice], np.ndarray],
        centers: np.ndarray,
    ) -> None:
        self.k = len(centers)
        self._rows, self._scales = rows, scales
        self._plan = plan_for(rows, scales, power, self.k)
        self.sieve = new_sieve(self._plan, rows, scales, power, sample, centers)
        self.bounds = new_bounds(self.sieve, len(rows))
        self.n_scores = 0
        """Distances scored so far, which shows what the bounds save."""
        self._scratch: dict[int, Scratch] = {}
        self._share_scored = 1.0

    def labels(self, centers: np.ndarray) -> np.ndarray:
        follow_centers(self.sieve, self.bounds, centers, self.scratch().spare)
        (n_rows, n_columns), n_slots = self._rows.shape, round_up(self.k, self.sieve.group_size)
        counts = []

        def task(part: slice) -> None:
            span = self._rows, self._scales, part.start, part.stop
            counts.append(assign(*span, self.sieve, self.bounds, self.scratch()))

        most = (n_slots + 16) * (n_columns + 4)
        for_each(task, row_ranges(n_rows, 20 + most * self._share_scored, most))
        self.n_scores += sum(counts)
        self._share_scored = sum(counts) / (n_rows * n_slots)
        return self.bounds.labels

    def scratch(self) -> Scratch:
        thread = threading.get_ident()
        if thread not in self._scratch:
            self._scratch[thread] = new_scratch(self._plan, self.sieve)
        return self._scratch[thread]


@kernel
def follow_centers(sieve: Sieve, bounds: Bounds, centers: np.ndarray, spare: np.ndarray) -> None:
    """Measure how far each centre has moved, and show the filter those that have."""
    bounds.group_drift[:] = 0
    for center in range(len(centers)):
        shift = nearly_reference(centers, center, 1.0, bounds.centers, center, sieve.power)
        slot = sieve.center_slots[center]
        group = slot // sieve.group_size
        bounds.drift[center] = np.float32(min(in_filter_units(sieve, shift), 1e38)) * GROW
        bounds.group_drift[group] = max(bounds.group_drift[group], bounds.drift[center])
        changed = False
        for j in range(centers.shape[1]):
            changed |= bounds.centers[center, j] != centers[center, j]
            bounds.centers[center, j] = centers[center, j]
        if changed:
            place(sieve, centers, center, spare)
            for j in range(sieve.panels.shape[1] if sieve.panels.size else 0):
                sieve.panels[slot // LANES, j, slot % LANES] = sieve.lines[slot, j]


@kernel
def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    sieve: Sieve,
    bounds: Bounds,
    scratch: Scratch,
) -> int:
    """Bring the labels and bounds of rows ``start:stop`` up to date. Returns the scores it took."""
    n_scores = 0
    for first in range(start, stop, SPAN):
        n_active = loosen(bounds, first, min(SPAN, stop - first), scratch)
        n_scores += _search(rows, scales, sieve, bounds, scratch, n_active)
    return n_scores

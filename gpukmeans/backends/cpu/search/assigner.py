"""The labels and bounds that carry over from one set of k centres to the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import by_type
from gpukmeans.backends.cpu.reference import nearly_reference
from gpukmeans.backends.cpu.search import few, lanes, panels
from gpukmeans.backends.cpu.search.bounds import GROW, SPAN, Bounds, loosen
from gpukmeans.backends.cpu.search.filters import place
from gpukmeans.backends.cpu.search.neighbors import sort_lists
from gpukmeans.backends.cpu.search.plan import new_bounds, new_sieve, plan_for
from gpukmeans.backends.cpu.search.settle import in_filter_units
from gpukmeans.backends.cpu.search.sieve import LANES, Sieve
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import MOST_WORK, threads_for

_SEARCHES = {each.Scratch: each.search for each in (lanes, few, panels)}
_MANY_NEIGHBORS = 192

_search = by_type(
    lambda rows, scales, sieve, bounds, scratch, count: _SEARCHES[scratch.instance_class]
)
"""Update the label and bounds of the first ``count`` active rows. Returns the scores it took."""


class Assigner:
    def __init__(
        self,
        rows: np.ndarray,
        scales: np.ndarray,
        is_l2: bool,
        sample: Callable[[slice], np.ndarray],
        centers: np.ndarray,
        once: bool,
    ) -> None:
        self.k, (n_rows, n_columns) = len(centers), rows.shape
        self._plan = plan_for(rows, scales, is_l2, self.k, once)
        self._sieve = new_sieve(self._plan, rows, scales, is_l2, sample, centers)
        self._bounds = new_bounds(self._plan, self._sieve, rows)
        self.is_makeshift = once and self._plan.search is panels
        """Whether another would serve later centres better."""
        self._scratch: dict[int, Any] = {}
        self.labels = self._bounds.labels[:n_rows]
        row_work = (self.k + 16) * (n_columns + 4)
        self.n_threads = threads_for(n_rows * row_work)
        span = len(self.cache(0)[2].active)
        prompt = round_up(MOST_WORK // row_work + 1, 64)
        self.longest_chunk = span if self._plan.neighbors else min(4 * span, prompt)

    @property
    def wants_guesses(self) -> bool:
        """Whether rough labels would speed up the first search, as they do with neighbours."""
        return self._plan.neighbors and self.k >= _MANY_NEIGHBORS

    def prepare(self, centers: np.ndarray) -> bool:
        """Do what kernels cannot. Returns whether they can go on to later centres by themselves."""
        if self._plan.neighbors and not np.array_equal(centers, self._bounds.centers):
            sort_lists(self._sieve, centers)
        return not self._plan.neighbors

    def cache(self, thread: int) -> tuple[Sieve, Bounds, Any]:
        if thread not in self._scratch:
            self._scratch[thread] = self._plan.search.new_scratch(self._sieve)
        return self._sieve, self._bounds, self._scratch[thread]


def follow_centers(centers: np.ndarray, cache: Any) -> None:
    """Measure how far each centre has moved, and show the filter those that have."""
    sieve, bounds, _ = cache
    bounds.group_drift[:] = 0
    for center in range(len(centers)):
        shift = nearly_reference(centers, center, 1.0, bounds.centers, center, sieve.is_l2)
        slot = sieve.center_slots[center]
        group = slot // sieve.group_size
        bounds.drift[center] = np.float32(min(in_filter_units(sieve, shift), 1e38)) * GROW
        bounds.group_drift[group] = max(bounds.group_drift[group], bounds.drift[center])
        changed = False
        for j in range(centers.shape[1]):
            changed |= bounds.centers[center, j] != centers[center, j]
            bounds.centers[center, j] = centers[center, j]
        if changed:
            place(sieve, centers, center)
            for j in range(sieve.panels.shape[1] if sieve.panels.size else 0):
                sieve.panels[slot // LANES, j, slot % LANES] = sieve.lines[slot, j]


def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    cache: Any,
    labels: np.ndarray,
) -> int:
    """Bring the labels and bounds of rows ``start:stop`` up to date. Returns the scores it took."""
    sieve, bounds, scratch = cache
    n_scores = n_active = 0
    for first in range(start, stop, SPAN):
        n_active = loosen(bounds, first, min(first + SPAN, stop), scratch.active, n_active)
        if n_active + SPAN > len(scratch.active) or first + SPAN >= stop:
            n_scores += _search(rows, scales, sieve, bounds, scratch, n_active)
            n_active = 0
    return n_scores

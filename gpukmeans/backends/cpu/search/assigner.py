"""The labels and bounds that carry over from one set of k centres to the next."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpukmeans.backends.cpu.jit import by_type
from gpukmeans.backends.cpu.reference import unordered_reference
from gpukmeans.backends.cpu.search import elkan, hamerly, yinyang, yinyang_int8
from gpukmeans.backends.cpu.search.bounds import BLOCK, GROW, Bounds, loosen
from gpukmeans.backends.cpu.search.filter import ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import pack_center, pack_panel
from gpukmeans.backends.cpu.search.neighbors import sort_lists
from gpukmeans.backends.cpu.search.plan import new_bounds, new_filter, plan_for
from gpukmeans.backends.cpu.search.recheck import filter_length
from gpukmeans.backends.cpu.simd.vectors import keep_rolled
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import MOST_WORK, threads_for

_SEARCHES = {each.Scratch: each.search for each in (hamerly, elkan, yinyang, yinyang_int8)}
_MANY_NEIGHBORS = 192

Workspace: TypeAlias = tuple[Filter, Bounds, Any, np.ndarray]
"""One thread's view of the filter, the bounds, its scratch space, and all threads' error rates."""

_search = by_type(
    lambda rows, scales, filter_, bounds, scratch, count: _SEARCHES[scratch.instance_class]
)
"""Update the labels and bounds of ``scratch.active[:count]``. Returns the number of scores."""


class Assigner:
    """Owns the filter, the bounds and the threads' scratch space. See ``plan`` for arguments."""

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
        self._filter = new_filter(self._plan, rows, scales, is_l2, sample, centers)
        self._bounds = new_bounds(self._plan, self._filter, rows)
        self.is_for_one_call = once and self._plan.search in (yinyang, yinyang_int8)
        """Whether it was planned for one set of centres, so that later ones deserve another."""
        self._workspaces: dict[int, Workspace] = {}
        self.labels = self._bounds.labels[:n_rows]
        row_work = (self.k + 16) * (n_columns + 4)
        self.n_threads = threads_for(n_rows * row_work)
        self._error_rates = np.tile(self._filter.error_rates, (self.n_threads, 1))
        capacity = len(self.workspace(0)[2].active)
        speed_up = yinyang_int8.SPEED_UP if self._plan.search is yinyang_int8 else 1
        interruptible = round_up(speed_up * MOST_WORK // row_work + 1, 64)
        self.longest_chunk = capacity if self._plan.neighbors else min(4 * capacity, interruptible)

    @property
    def wants_guesses(self) -> bool:
        """Whether rough labels would speed up the first search, as they do with neighbours."""
        return self._plan.neighbors and self.k >= _MANY_NEIGHBORS

    def forget_rows(self) -> None:
        """Get ready for other rows, as many and of the same kind."""
        self._bounds.lower[:] = self._filter.norms_and_steps[:] = 0
        self._bounds.upper[:] = self.labels[:] = 0
        if self._filter.int8:
            self._filter.int8.cached_rows["step"] = 0

    def prepare(self, centers: np.ndarray) -> bool:
        """Sort the neighbour lists, if there are any. Returns whether a kernel may take many steps.

        A kernel cannot sort the lists, so with them it must come back after each step.
        """
        if self._plan.neighbors and not np.array_equal(centers, self._bounds.centers):
            sort_lists(self._filter, centers)
        return not self._plan.neighbors

    def workspace(self, thread: int) -> Workspace:
        """What one thread passes to the functions below."""
        if thread not in self._workspaces:
            # Packing a centre writes to these two, so each thread has its own.
            filter_ = self._filter._replace(
                buffer=np.zeros_like(self._filter.buffer), error_rates=self._error_rates[thread]
            )
            scratch = self._plan.search.new_scratch(filter_)
            self._workspaces[thread] = filter_, self._bounds, scratch, self._error_rates
        return self._workspaces[thread]


def pack_slots(centers: np.ndarray, workspace: Workspace, start: int, stop: int) -> None:
    """Measure the drift of the centres in slots ``start:stop``, and pack those that have moved.

    Before each pass, the threads call it for all k slots, and then one calls ``finish_packing``.
    """
    filter_, bounds, _, _ = workspace
    for slot in range(start, stop):
        center = int(filter_.slot_centers[slot])
        shift = unordered_reference(centers, center, 1.0, bounds.centers, center, filter_.is_l2)
        bounds.drift[center] = np.float32(min(filter_length(filter_, shift), 1e38)) * GROW
        changed = False
        for j in range(centers.shape[1]):
            changed |= bounds.centers[center, j] != centers[center, j]
            bounds.centers[center, j] = centers[center, j]
        if changed:
            pack_center(filter_, centers, center)
            pack_panel(filter_, slot)


def finish_packing(workspace: Workspace) -> None:
    """Find each group's drift, and give every thread the largest error rates that any has found."""
    filter_, bounds, _, error_rates = workspace
    for group in range(len(bounds.group_drift)):
        first, drift = group * filter_.group_size, ZERO
        for slot in range(first, min(first + filter_.group_size, len(bounds.centers))):
            keep_rolled()
            drift = max(drift, bounds.drift[np.uint32(filter_.slot_centers[np.uintp(slot)])])
        bounds.group_drift[group] = drift
    for kind in range(error_rates.shape[1]):
        rate = ZERO
        for thread in range(len(error_rates)):
            keep_rolled()
            rate = max(rate, error_rates[thread, kind])
        for thread in range(len(error_rates)):
            keep_rolled()
            error_rates[thread, kind] = rate


def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    workspace: Workspace,
    labels: np.ndarray,
) -> int:
    """Bring the labels and bounds of rows ``start:stop`` up to date. Returns the number of scores.

    ``centers`` and ``labels`` are for ``brute_force.assign``, which is called alike. Here the
    bounds hold both.
    """
    filter_, bounds, scratch, _ = workspace
    n_scores = n_active = 0
    for first in range(start, stop, BLOCK):
        n_active = loosen(bounds, first, min(first + BLOCK, stop), scratch.active, n_active)
        if n_active + BLOCK > len(scratch.active) or first + BLOCK >= stop:
            n_scores += _search(rows, scales, filter_, bounds, scratch, n_active)
            n_active = 0
    return n_scores

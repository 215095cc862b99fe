"""Each row's cost at the seeds so far."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpukmeans.backends.array.costs import units_in_largest
from gpukmeans.backends.cpu import relay
from gpukmeans.backends.cpu.seeding.draws import STRETCH, QuicklyDrawnCosts
from gpukmeans.backends.cpu.seeding.prices import Pricing
from gpukmeans.backends.cpu.seeding.rounds import LOWER, TOTAL, TRY, Desk, Record, run_passes
from gpukmeans.backends.cpu.seeding.trials import BLOCK, new_space, new_trial
from gpukmeans.backends.cpu.storage import round_up
from gpukmeans.backends.cpu.tasks import MOST_WORK, chunk_for, threads_for

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.points import CpuPoints

_LONGEST_CHUNK = 1 << 13
_NO_FRACTIONS = np.empty((1, 0))


class CpuCosts(QuicklyDrawnCosts):
    points: CpuPoints

    def add(self, centers: np.ndarray) -> None:
        if len(centers) > 1 or not self._unseeded:
            super().add(centers)
            return
        self.costs, self._unseeded = np.full(len(self.costs), np.inf), False
        workshop = self._move_to(1)
        workshop.trial.candidates[:], workshop.gainers[:] = centers, -1
        self.keep(np.zeros(1, int))

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        self._move_to(len(candidates)).trial.candidates[:] = candidates
        return self._run(TRY, TRY + 1)[0].gains

    def keep(self, choice: np.ndarray) -> None:
        self._run(LOWER, LOWER + 1, choice=int(choice[0]))

    def grow(self, fractions: np.ndarray) -> np.ndarray:
        workshop = self._move_to(fractions.shape[1])
        count = min(len(fractions), MOST_WORK // workshop.work + 1)
        return self._run(TOTAL, 3 * count, fractions[:count])[1]

    def _move_to(self, n_candidates: int) -> Workshop:
        workshops = self.points.workshops
        if n_candidates not in workshops:
            workshops[n_candidates] = Workshop(self.points, n_candidates)
        self._workshop = workshops[n_candidates]
        return self._workshop

    def _run(
        self, tick: int, last_tick: int, fractions: np.ndarray = _NO_FRACTIONS, choice: int = 0
    ) -> tuple[Record, np.ndarray]:
        workshop, n_rows = self._workshop, len(self.costs)
        count, added = len(workshop.gainers), np.empty(len(fractions), np.intp)
        n_stretches = -(-n_rows // STRETCH)
        record = Record(
            pricing=Pricing.of(self.points.metric),
            weights=self.points.kernel_data[2],
            first_held=int(self.first_held),
            units_in_largest=units_in_largest(n_rows),
            costs=self.costs,
            units_per_cost=np.array([self.units_per_cost]),
            choice=np.array([choice]),
            totals=np.empty(n_stretches, np.int64),
            peaks=np.zeros(n_stretches, np.int64),
            drawn=np.empty(count, np.intp),
            gains=np.zeros(count, np.int64),
            gainers=workshop.gainers,
            distances=workshop.distances,
        )

        def enter(shared: np.ndarray, thread: int) -> None:
            desk, ticks = workshop.desks[thread], (tick, last_tick)
            run_passes(workshop.trial, record, desk, ticks, fractions, added, shared)

        while tick < last_tick:
            tick += relay.run(enter, len(workshop.desks), n_rows, workshop.chunk).item(relay.ROUND)
        self.units_per_cost = record.units_per_cost[0]
        return record, added


class Workshop:
    """The space for trying a certain number of candidates."""

    def __init__(self, points: CpuPoints, count: int) -> None:
        (n_rows, n_columns), (rows, scales, _) = points.shape, points.kernel_data
        self.trial = new_trial(rows, scales, points.metric.is_l2, count)
        self.gainers = np.empty((count, -(-n_rows // BLOCK)), np.int64)
        # Long rows are not read again for the winner. A lone candidate may come without a trial.
        keeps = count > 1 and rows[0].nbytes >= 64 * count
        self.distances = np.empty((count, n_rows if keeps else 0), np.int32)
        self.work = n_rows * (count + 4) * (n_columns + 8)
        n_threads = threads_for(count * self.work)  # Threads are woken once for several centres.
        self.chunk = round_up(chunk_for(n_rows, n_threads, _LONGEST_CHUNK), STRETCH)
        self.desks = [self._new_desk() for _ in range(n_threads)]

    def _new_desk(self) -> Desk:
        space, gains = new_space(self.trial), np.zeros(len(self.gainers), np.int64)
        return Desk(space, np.empty(self.chunk, np.intp), np.zeros_like(space.distances[0]), gains)

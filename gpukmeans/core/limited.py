"""Lloyd's algorithm with limits on each cluster's size, where only the assignment step differs."""

import zlib
from typing import NamedTuple

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array
from gpukmeans.core.bounded import Assignment, Limits, cheapest, first_guess, improved
from gpukmeans.core.lloyd import Solution, lloyd
from gpukmeans.core.partition import Partition
from gpukmeans.core.points import Points
from gpukmeans.core.step import CONVERGED, RUNNING, Rule, State, step

_QUICK_MOVES, _THOROUGH_MOVES, _WORK_FOR_MOVES = 6, 30, 40_000_000
_CLUSTERS_FOR_A_CHOICE = 5


class Run(NamedTuple):
    solution: Solution
    last: Assignment | None
    """That of the last step, if there was one."""


def run(points: Points, limits: Limits, start: Array, rule: Rule) -> Run:
    steps = _LimitedSteps(points, limits)
    return Run(lloyd(steps, start, rule), steps.last)


def automatic_moves(shape: tuple[int, int], k: int, thoroughly: bool) -> int:
    """How many moves ``refine`` is to try. Each takes a run, so a large job has few or none."""
    affordable = _WORK_FOR_MOVES // (shape[0] * k * (shape[1] + 2))
    return _THOROUGH_MOVES if thoroughly else min(affordable, _QUICK_MOVES)


def refine(
    points: Points, limits: Limits, best: Run, moves: int, rule: Rule, rng: np.random.Generator
) -> Solution:
    """Move a centre from among the cheapest into one of the dearest clusters, and keep any gain.

    A high price shows that a cluster turns rows away, and a low one that it has to fetch them.
    """
    n_choices = -(-len(best.solution.centers) // _CLUSTERS_FOR_A_CHOICE)
    for done in range(moves):
        if best.last is None or best.solution.labelling.inertia == 0:
            break
        progress.report("refining", done, moves)
        order = best.last.prices.argsort(kind="stable")
        low, high = rng.integers(n_choices, size=2)
        members = np.flatnonzero(best.last.labels == order[-1 - high])
        if points.host_weights is not None:
            members = members[points.host_weights[members] > 0]
        if not len(members):
            continue
        start = best.solution.centers.copy()
        start[int(order[low])] = points.take(points.xp.asarray(rng.choice(members, 1)))[0]
        with progress.muted():
            found = run(points, limits, start, rule)
        if found.solution.beats(best.solution):
            best = found
    return best.solution


class _LimitedSteps:
    """Implements ``step.Stepper`` for one run, with partitions that meet the limits."""

    def __init__(self, points: Points, limits: Limits) -> None:
        self.xp, self.metric = points.xp, points.metric
        self._points, self._limits = points, limits
        self.last: Assignment | None = None
        self._seen: set[int] = set()

    def partition(self, centers: Array) -> Partition:
        """The best one. It leaves no trace, so following a run's costs does not change the run."""
        points, units = self._points, self._limits.units
        best = improved(points, self._limits, centers, self._start(centers))
        labels = best.labels
        if units is not None and not units.all():
            labels = np.where(units > 0, labels, cheapest(points, centers, best.prices, labels))
        return points.partition(centers, labels)

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        """A rough assignment is close to the best, so only the last step waits for that."""
        asked = self._points, self._limits, state.centers
        self.last = improved(*asked, self._start(state.centers), roughly=True)
        after = step(_Labelled(self._points, self.last.labels), state, rule)
        if int(after.status) == CONVERGED:
            self.last = improved(*asked, self.last)
            after = step(_Labelled(self._points, self.last.labels), state, rule)
        if int(after.status) == RUNNING and self._only_rounding_moves(self.last):
            return after._replace(status=self.xp.asarray(CONVERGED, np.int64))
        return after

    def _only_rounding_moves(self, assignment: Assignment) -> bool:
        """Whether these labels have come before. Giving split rows to one side can do that."""
        if self._limits.units is None:
            return False
        count = len(self._seen)
        self._seen.add(zlib.crc32(assignment.labels.data))
        return len(self._seen) == count

    def _start(self, centers: Array) -> Assignment:
        return self.last or first_guess(self._points, self._limits, centers)


class _Labelled(NamedTuple):
    points: Points
    labels: np.ndarray

    def partition(self, centers: Array) -> Partition:
        return self.points.partition(centers, self.labels)

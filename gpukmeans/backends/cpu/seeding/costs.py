"""Each row's cost at the seeds so far."""

from functools import partial

import numpy as np

from gpukmeans.backends.array.costs import units_in_largest
from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.cpu import work_queue
from gpukmeans.backends.cpu.seeding import exhaustive, pruned
from gpukmeans.backends.cpu.seeding.candidates import exact_limit, new_candidates
from gpukmeans.backends.cpu.seeding.draws import SEGMENT, SegmentedCosts
from gpukmeans.backends.cpu.seeding.greedy import LOWER, TOTAL, TRY, run_passes
from gpukmeans.backends.cpu.seeding.state import BLOCK, State
from gpukmeans.backends.cpu.storage import KernelData, round_up
from gpukmeans.backends.cpu.tasks import MOST_WORK, chunk_for, threads_for

_LONGEST_CHUNK = 1 << 13
_MANY_RECHECKS = 1 / 8
_NO_FRACTIONS = np.empty((1, 0))


class Workspace:
    """The arrays for trying ``count`` candidates. ``State`` describes the shared ones."""

    def __init__(self, data: KernelData, is_l2: bool, count: int, copy: pruned.Copy | None) -> None:
        rows, scales, _ = data
        n_rows, n_columns = rows.shape
        self.candidates = new_candidates(rows, scales, is_l2, count)
        self.may_lower = np.empty((count, -(-n_rows // BLOCK)), np.int64)
        # Keeping the distances spares a second read of long rows for the best candidate. But a lone
        # candidate may be added without having been tried.
        keeps = count > 1 and rows[0].nbytes >= 64 * count
        self.distances = np.empty((count, n_rows if keeps else 0), np.int32)
        self.work = n_rows * (count + 4) * (n_columns + 8)
        n_threads = threads_for(count * self.work)  # Threads are woken once for several centres.
        self.chunk = round_up(chunk_for(n_rows, n_threads, _LONGEST_CHUNK), SEGMENT)
        new_scratch = partial(pruned.new_scratch, copy) if copy else exhaustive.new_scratch
        self.scratches = [new_scratch(self.candidates, self.chunk) for _ in range(n_threads)]


class SeedingCache:
    """What every start on the same rows uses again."""

    def __init__(self, points: ArrayPasses, data: KernelData) -> None:
        self.data, self._is_l2 = data, points.metric.is_l2
        self._copy = pruned.new_copy(points, data) if pruned.suits(points) else None
        self._workspaces: dict[int, Workspace] = {}
        self.n_rechecks = np.zeros(1, np.int64)
        self.exact_below: float | None = None
        """See ``exact_limit``. Found only once so many rechecks make it worth a pass."""

    def workspace(self, count: int) -> Workspace:
        if count not in self._workspaces:
            self._workspaces[count] = Workspace(self.data, self._is_l2, count, self._copy)
        return self._workspaces[count]


class CpuCosts(SegmentedCosts):
    def __init__(self, points: ArrayPasses, cache: SeedingCache) -> None:
        super().__init__(points)
        self._cache = cache

    def add(self, centers: np.ndarray) -> None:
        if len(centers) > 1 or not self._unseeded:
            super().add(centers)
            return
        self.costs, self._unseeded = np.full(len(self.costs), np.inf), False
        workspace = self._use_workspace(1)
        workspace.candidates.centers[:], workspace.may_lower[:] = centers, -1
        self.keep(np.zeros(1, int))

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        self._use_workspace(len(candidates)).candidates.centers[:] = candidates
        return self._run(TRY, TRY + 1)[0].gains

    def keep(self, choice: np.ndarray) -> None:
        self._run(LOWER, LOWER + 1, choice=int(choice[0]))

    def grow(self, fractions: np.ndarray) -> np.ndarray:
        workspace = self._use_workspace(fractions.shape[1])
        count = min(len(fractions), MOST_WORK // workspace.work + 1)
        return self._run(TOTAL, 3 * count, fractions[:count])[1]

    def _use_workspace(self, n_candidates: int) -> Workspace:
        self._workspace = self._cache.workspace(n_candidates)
        return self._workspace

    def _run(
        self, pass_index: int, last: int, fractions: np.ndarray = _NO_FRACTIONS, choice: int = 0
    ) -> tuple[State, np.ndarray]:
        """Make passes ``pass_index`` up to ``last``. Returns the state and the rows added."""
        cache, workspace, n_rows = self._cache, self._workspace, len(self.costs)
        if cache.exact_below is None and cache.n_rechecks[0] > n_rows * _MANY_RECHECKS:
            cache.exact_below = exact_limit(self.points)
        count, added = len(workspace.may_lower), np.empty(len(fractions), np.intp)
        n_segments = -(-n_rows // SEGMENT)
        state = State(
            conversion=int(self.points.metric.cost),
            weights=cache.data[2],
            first_held=int(self.first_held),
            units_in_largest=units_in_largest(n_rows),
            exact_below=cache.exact_below or 0.0,
            n_rechecks=cache.n_rechecks,
            costs=self.costs,
            units_per_cost=np.array([self.units_per_cost]),
            choice=np.array([choice]),
            totals=np.empty(n_segments, np.int64),
            maxima=np.zeros(n_segments, np.int64),
            drawn=np.empty(count, np.intp),
            gains=np.zeros(count, np.int64),
            may_lower=workspace.may_lower,
            distances=workspace.distances,
        )

        def enter(queue: np.ndarray, thread: int) -> None:
            scratch, passes = workspace.scratches[thread], (pass_index, last)
            run_passes(workspace.candidates, state, scratch, passes, fractions, added, queue)

        while pass_index < last:
            ended = work_queue.run(enter, len(workspace.scratches), n_rows, workspace.chunk)
            pass_index += ended.item(work_queue.ROUND)
        self.units_per_cost = state.units_per_cost[0]
        return state, added

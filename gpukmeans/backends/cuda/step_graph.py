"""Lloyd steps for means, as one captured graph that is launched again and again."""

import numpy as np

from gpukmeans.backends.cuda.accumulators import RunningSums
from gpukmeans.backends.cuda.assigner import Assigner
from gpukmeans.backends.cuda.launch import ceil_div, copy_of, kernel
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arrays import namespace
from gpukmeans.core.step import Rule, State, unit_means

_MOST_STEPS = 32
_TERMS_BETWEEN_SYNCS = 2 * 10**12  # So that progress is shown, and an interrupt is heard.


class StepGraph:
    def __init__(self, rows: KernelRows, assigner: Assigner, sums: RunningSums, rule: Rule) -> None:
        xp, k, (n_rows, n_columns) = namespace(rows.cells), assigner.k, rows.cells.shape
        # A graph holds only addresses, so everything that it touches is kept here.
        self.parts = assigner, sums, rule
        halted = xp.asarray(np.array([-1], np.int64)).reshape(())
        self._state = State(xp.empty((k, n_columns)), xp.empty((), np.int64), halted)
        blocks = min(k, 2 * rows.multiprocessors)
        threads = min(1024, 32 * ceil_div(max(n_columns, k // 8), 32))
        self._arguments = (
            *(sums.tally.sums, len(sums.tally.sums), sums.tally.weights, len(sums.tally.weights)),
            *(k, n_columns, xp.empty((blocks, n_columns)) if rule.update is unit_means else None),
            *(*rule.tolerance, xp.zeros(1), xp.zeros(1, np.uint32), *self._state),
        )
        self._steps = max(1, min(_MOST_STEPS, _TERMS_BETWEEN_SYNCS // (n_rows * n_columns * k)))

        def queue_step() -> None:
            centers, _, status = self._state
            sums.update(assigner.assign(centers, status), status)
            kernel("update.cu", "update")(blocks, threads, *self._arguments)

        # Kernels must not be loaded during a capture, so a step that does nothing loads them now.
        queue_step()
        with xp.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                queue_step()
            finally:
                self._graph = stream.end_capture()

    def advance(self, state: State, limit: int) -> State:
        for own, given in zip(self._state, state, strict=True):
            own[...] = given
        for _ in range(min(limit, self._steps)):
            self._graph.launch()
        return State(*map(copy_of, self._state))

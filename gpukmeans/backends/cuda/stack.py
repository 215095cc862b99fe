"""A stack of problems on a GPU, where each launch serves them all. It needs no equal grids."""

from collections.abc import Callable

import numpy as np

from gpukmeans.backends.array.stack import ArrayStack, for_each_stack, rows_of, usable_grids
from gpukmeans.backends.cuda import selftest
from gpukmeans.backends.cuda.accumulators import RunningSums
from gpukmeans.backends.cuda.costs import CudaCosts
from gpukmeans.backends.cuda.moments import extents
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.backends.cuda.tables import ranking_kernel
from gpukmeans.core.arrays import Array
from gpukmeans.core.sums import Grids, Tally


class CudaStack(ArrayStack):
    _sums: RunningSums | None = None

    def __init__(self, points: CudaPoints, grids: list[Grids]) -> None:
        """Each problem has its own ``grids``."""
        n_rows = points.shape[0] // len(grids)
        super().__init__(points, n_rows)
        whole = points.rows_as_float32
        self._filter_rows = whole._replace(rows=whole.rows._replace(n_problems=len(grids)))
        # After a problem's last limb nothing is left, so spare limbs hold zeros.
        sums = np.zeros((len(grids), max(len(each.sums) for each in grids)))
        for line, each in zip(sums, grids, strict=True):
            line[: len(each.sums)] = each.sums
        self._grids = Grids(sums, grids[0].weights)

    def sum_rows(self, labels: Array, k: int) -> Tally:
        if self._sums is None or self._sums.k != k:
            self._sums = RunningSums(self._filter_rows.rows, None, self._grids, k)
        return self._sums.update(labels)

    def label(self, centers: Array, wanted: Array, labels: Array) -> None:
        rows = self._filter_rows.rows
        asked = *self._filter_rows.against(centers), centers.shape[1], self._filter_rows.unit
        ranking_kernel(rows, "label_stack", 1).over(
            rows.each(rows.n_each), 128, *asked, wanted, labels
        )

    def costs(self) -> CudaCosts:
        return CudaCosts(self.points, self._filter_rows)


@for_each_stack.register
def _(points: CudaPoints, n_rows: int, task: Callable[[list[int], ArrayStack], None]) -> None:
    selftest.require(points, selftest.stack)
    rows = KernelRows(points.rows, None, True, points.shape[0] // n_rows)
    grids = [usable_grids(extent, n_rows) for extent in extents(rows)]
    places = [place for place, each in enumerate(grids) if each]
    if places:
        usable = rows_of(points, places, n_rows)
        task(places, CudaStack(usable, [each for each in grids if each]))

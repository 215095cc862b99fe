"""Rows on a GPU as the kernels take them. It is the host's side of kernels/rows.cuh."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cuda.driver import describe
from gpukmeans.backends.cuda.launch import Defines, Kernel, cell_defines, kernel
from gpukmeans.core.arrays import Array


class KernelRows(NamedTuple):
    cells: Array
    """Shape (n, d), of any dtype and strides."""
    scales: Array | None
    """Shape (n,): what brings each row to length 1, if the metric asks for that."""
    is_l2: bool
    n_problems: int | None = None
    """If the rows are a stack, how many problems lie end to end in them."""

    def arguments(self, block: slice = slice(None)) -> tuple[Any, ...]:
        """A kernel's ``ROWS`` parameters, for a block of adjacent rows."""
        cells = self.cells[block]
        steps = (stride // cells.itemsize for stride in cells.strides)
        shape = len(cells) // (self.n_problems or 1), cells.shape[1]
        return cells, *shape, *steps, None if self.scales is None else self.scales[block]

    def each(self, count: int) -> tuple[int, int]:
        """For ``Kernel.over``: so many threads for each problem."""
        return count, self.n_problems or 1

    def kernel(self, file: str, name: str, defines: Defines = ()) -> Kernel:
        """A kernel compiled for the cells' dtype."""
        return kernel(file, name, cell_defines(self.cells.dtype) + defines)

    def metric_kernel(self, file: str, name: str, defines: Defines = ()) -> Kernel:
        """A kernel compiled for the metric too."""
        return self.kernel(file, name, (("IS_L2", int(self.is_l2)), *defines))

    @property
    def n_each(self) -> int:
        """The rows of one problem."""
        return len(self.cells) // (self.n_problems or 1)

    @property
    def lanes_per_row(self) -> int:
        """How many threads of a warp should share a row, to read along it."""
        return min(32, 1 << (self.cells.shape[1] // 8).bit_length())

    @property
    def multiprocessors(self) -> int:
        return describe(self.cells.device.id).multiprocessors

    @property
    def are_bytes(self) -> bool:
        """Whether the metric sees whole numbers from 0 to 255."""
        return self.cells.dtype == np.uint8 and self.scales is None

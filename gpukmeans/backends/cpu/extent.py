"""The largest and smallest magnitudes among floats. Their bits sort as the magnitudes do."""

import functools
import operator

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import gather
from gpukmeans.core.sums import Extent

_WORDS = {2: np.uint16, 4: np.uint32, 8: np.uint64}


def extent_of(cells: np.ndarray) -> Extent:
    """``cells`` is flat and contiguous, of bfloat16, float16, float32 or float64."""
    bits = cells.view(_WORDS[cells.itemsize])
    bits.setflags(write=False)

    def task(part: slice) -> Extent:
        limits = np.empty(2, bits.dtype)
        _find_limits(bits[part], limits)
        largest, smallest = limits.view(cells.dtype).tolist()
        return Extent.of_dtype(cells.dtype, largest, smallest or np.inf)

    return functools.reduce(operator.or_, gather(task, row_ranges(len(bits), 5)))


@kernel
def _find_limits(bits: np.ndarray, limits: np.ndarray) -> None:
    """Fill ``limits`` (2,) from ``bits`` (n,). Both hold floats viewed as unsigned integers.

    It gets the largest magnitude, and then the smallest that is not zero, or zero if all are.
    """
    word = bits.dtype.type
    top, bottom = word(0), word(~word(0))
    without_sign = word(bottom >> word(1))
    for i in range(len(bits)):
        magnitude = word(bits[i] & without_sign)
        top = max(top, magnitude)
        bottom = min(bottom, word(magnitude - word(1)))  # Zero wraps round.
    limits[0], limits[1] = top, bottom + word(1)

"""The largest and smallest sizes among floats, from their bits, which sort as the sizes do."""

import numpy as np

from gpukmeans.backends.cpu.jit import kernel
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import for_each
from gpukmeans.core.sums import Extent


def extent_of(cells: np.ndarray) -> Extent:
    """``cells`` is flat and contiguous, of float16, float32 or float64."""
    bits = cells.view(f"u{cells.itemsize}")
    bits.flags.writeable = False
    without_sign = bits.dtype.type(np.iinfo(bits.dtype).max >> 1)
    found: list[tuple[int, int]] = []
    for_each(lambda part: found.append(_limits(bits[part], without_sign)), row_ranges(len(bits), 5))
    limits = max(top for top, _ in found), min(bottom for _, bottom in found) + 1
    largest, smallest = np.array(limits, bits.dtype).view(cells.dtype).tolist()
    return Extent.of_dtype(cells.dtype, largest, smallest or np.inf)


@kernel
def _limits(bits: np.ndarray, without_sign: int) -> tuple[int, int]:
    """The largest size, and one less than the smallest: zero wraps round and so never wins."""
    word = bits.dtype.type
    top, bottom = word(0), without_sign
    for i in range(len(bits)):
        size = word(bits[i] & without_sign)
        top, bottom = max(top, size), min(bottom, word(size - word(1)))
    return top, bottom

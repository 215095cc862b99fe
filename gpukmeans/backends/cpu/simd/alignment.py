"""Arrays that vectors load from quickly."""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.cpu.simd.vectors import VECTOR_BYTES


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory: Any = np.zeros(math.prod(shape) + VECTOR_BYTES, dtype)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % VECTOR_BYTES)

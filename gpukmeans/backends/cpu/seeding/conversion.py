"""From a reference distance to seeding's cost. ``conversion`` is a ``Conversion``'s number."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.core.metric import Conversion
from gpukmeans.core.points import COARSE_MASK

_HALF, _ROOT = int(Conversion.HALF), int(Conversion.ROOT)


@inline
def coarse(distance: float) -> float:
    """The distance, cut to its first 8 binary digits."""
    return np.int64(np.float64(distance).view(np.int64) & COARSE_MASK).view(np.float64)


@inline
def cost_of(conversion: int, distance: float) -> float:
    if conversion == _ROOT:
        return np.sqrt(coarse(distance))
    return coarse(distance) * (0.5 if conversion == _HALF else 1.0)


@inline
def distance_limit(conversion: int, cost: Any) -> Any:
    """A distance beyond which every cost is above ``cost``. ``coarse`` takes off less than 2^-7."""
    distance = cost * cost if conversion == _ROOT else cost * (2.0 if conversion == _HALF else 1.0)
    return distance * (1 + 2.0**-6) + 1e-307

"""From a reference distance to a cost. ``conversion`` is a ``Conversion``'s number."""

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
def exact_cost(conversion: int, distance: float) -> float:
    if conversion == _ROOT:
        return np.sqrt(distance)
    return distance * (0.5 if conversion == _HALF else 1.0)


@inline
def cost_of(conversion: int, distance: float) -> float:
    """The cost that seeding draws by."""
    return exact_cost(conversion, coarse(distance))


@inline
def distance_limit(conversion: int, cost: Any, weighted: bool) -> Any:
    """Only a centre nearer than this can lower a row's ``cost``, given for a weight of 1."""
    distance = cost * cost if conversion == _ROOT else cost * (2.0 if conversion == _HALF else 1.0)
    # Weights and roots round, so allow one step of ``coarse``, which is at most 2^-7.
    return distance * (1 + 2.0**-6 if weighted or conversion == _ROOT else 1.0) + 1e-307

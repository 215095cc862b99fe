"""From a reference distance to a cost, as seeding reckons it."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.core.metric import Conversion, Metric
from gpukmeans.core.points import COARSE_MASK


class Pricing(NamedTuple):
    root: bool
    share: float

    @classmethod
    def of(cls, metric: Metric) -> "Pricing":
        return cls(metric.cost is Conversion.ROOT, 0.5 if metric.cost is Conversion.HALF else 1.0)


@inline
def coarse(distance: float) -> float:
    return np.int64(np.float64(distance).view(np.int64) & COARSE_MASK).view(np.float64)


@inline
def farthest_within(pricing: Pricing, cost: Any) -> Any:
    """No distance beyond this has a price as low as ``cost``."""
    return (cost * cost if pricing.root else cost * (1 / pricing.share)) * (1 + 2.0**-6) + 1e-307


@inline
def price(pricing: Pricing, distance: float) -> float:
    return np.sqrt(coarse(distance)) if pricing.root else coarse(distance) * pricing.share

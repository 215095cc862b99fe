"""What each name that ``metric`` takes stands for.

A new metric is a ``Metric`` in ``core.metric`` and an entry in ``METRICS``. The estimators, the
silhouette and the command line all take their choices from here. A new
``Conversion`` must also be added to ``cpu/conversion.py`` and ``cuda/kernels/costs.cuh``.
"""

from typing import NamedTuple

from gpukmeans.core.metric import COSINE, EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import Update, means, medians, unit_means


class Variant(NamedTuple):
    """A variant of Lloyd's algorithm: the cost that it lowers, and how it moves the centres."""

    metric: Metric
    update: Update
    may_cycle: bool = False
    """Whether the update can raise the cost, so that the centres may go round for ever."""


class NamedMetric(NamedTuple):
    """A distance, and the variants that cluster by it. ``None`` means that there is none."""

    distance: Metric
    with_means: Variant | None = None
    with_medians: Variant | None = None


METRICS = {
    "euclidean": NamedMetric(
        EUCLIDEAN,
        with_means=Variant(SQUARED_EUCLIDEAN, means),
        with_medians=Variant(EUCLIDEAN, medians, may_cycle=True),
    ),
    "manhattan": NamedMetric(
        MANHATTAN,
        with_means=Variant(MANHATTAN, means, may_cycle=True),
        with_medians=Variant(MANHATTAN, medians),
    ),
    "cosine": NamedMetric(COSINE, with_means=Variant(COSINE, unit_means)),
}

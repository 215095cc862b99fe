"""Six experiments with two clusters in the plane: their points, and how each is clustered."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.spectral import SpectralClustering

Parts = list[np.ndarray]
"""The points of two true groups, then any that belong to neither."""


class Case(NamedTuple):
    name: str
    points: Callable[[Generator], Parts]
    model: Callable[..., Any]


class Experiment(NamedTuple):
    title: str
    cases: list[Case]
    measures_centers: bool = False
    """Whether to report how far the centres lie from the groups' own means."""


def two_groups(rng: Generator) -> Parts:
    return [rng.normal(center, 0.5, (150, 2)) for center in (0, 3)]


def groups_and_strays(rng: Generator) -> Parts:
    return [*two_groups(rng), rng.uniform((3, -6), (10, 0), (15, 2))]


def two_discs(rng: Generator) -> Parts:
    return [_band(rng, 300, 0, 1), _band(rng, 300, 0, 1) + 1]


def discs_and_outliers(rng: Generator) -> Parts:
    return [*two_discs(rng), _band(rng, 30, 0, 0.1) + 5]


def disc_in_ring(rng: Generator) -> Parts:
    return [_band(rng, 300, 0, 1), _band(rng, 300, 2, 3)]


def _band(rng: Generator, count: int, inner: float, outer: float) -> np.ndarray:
    """The radius is uniform, as in the study, so a disc is densest in its middle."""
    angles, radii = rng.uniform(0, 2 * np.pi, count), rng.uniform(inner, outer, count)
    return np.c_[radii * np.cos(angles), radii * np.sin(angles)]


_means = partial(KMeans, init="random", n_init=1, tol=0)
_medians = partial(KMedians, init="random", n_init=1, tol=0, metric="euclidean")

PLANE = {
    "groups": Experiment(
        "1. K-means splits two groups, and strays pull its centres",
        [Case("Two groups", two_groups, _means), Case("With 15 strays", groups_and_strays, _means)],
        measures_centers=True,
    ),
    "outliers": Experiment(
        "2. A few outliers wreck the split",
        [
            Case("Two discs", two_discs, _means),
            Case("With 30 outliers", discs_and_outliers, _means),
        ],
    ),
    "ring": Experiment(
        "3. K-means fails on a disc in a ring",
        [Case("Euclidean distance, means", disc_in_ring, _means)],
    ),
    "medians": Experiment(
        "4. Another distance does not withstand outliers, but medians do",
        [
            Case(
                "Manhattan distance, means", discs_and_outliers, partial(_means, metric="manhattan")
            ),
            Case("Euclidean distance, medians", discs_and_outliers, _medians),
        ],
    ),
    "ring-medians": Experiment(
        "5. Medians fail on the ring too",
        [Case("Euclidean distance, medians", disc_in_ring, _medians)],
    ),
    "ring-spectral": Experiment(
        "6. Spectral clustering solves the ring",
        [Case("A graph of neighbours", disc_in_ring, SpectralClustering)],
    ),
}

"""From ``n_clusters``, ``init`` and ``n_init`` to starting centres."""

from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_sparse, to_host, to_namespace
from gpukmeans.core.points import Points
from gpukmeans.core.restarts import automatic_starts
from gpukmeans.core.seeding import SEEDINGS
from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.arrays import as_rows, count_weighted
from gpukmeans.inputs.parameters import checked_clusters, one_of, positive_integer
from gpukmeans.inputs.ranges import usable_centers


class Starts:
    """The ``count`` starts of a fit, each of ``k`` centres."""

    def __init__(self, model: Any, rows: Array, weights: np.ndarray | None) -> None:
        self.k = checked_clusters(model.n_clusters, rows.shape[0])
        self._init, self._rows = model.init, rows
        if isinstance(model.n_init, str) and model.n_init == "auto":
            self.count = automatic_starts((count_weighted(rows, weights), rows.shape[1]), self.k)
        else:
            self.count = positive_integer("n_init", model.n_init, "'auto'")
        if isinstance(self._init, str) or self._init is None:
            one_of("init", self._init, SEEDINGS, "an array of centres")
        elif not callable(self._init):
            self._init, self.count = self._given(self._init), 1
        self.are_random = not isinstance(self._init, np.ndarray)

    def next(self, points: Points, rng: np.random.Generator) -> Array:
        if isinstance(self._init, str):
            return points.take(SEEDINGS[self._init](points, self.k, rng))
        centers = self._init
        if callable(centers):
            legacy_rng = np.random.RandomState(rng.integers(1 << 32))
            centers = self._given(centers(self._rows, self.k, random_state=legacy_rng))
        return to_namespace(points.xp, usable_centers(centers, points, "init"))

    def _given(self, init: Any) -> np.ndarray:
        centers = as_rows(init, "init")
        if centers.shape != (self.k, self._rows.shape[1]):
            raise InputError(
                Parameter("init"),
                f" has shape {centers.shape}. Give a row for each of ",
                Parameter("n_clusters", self.k),
                " centres, as wide as ",
                Parameter("X"),
                f" ({self._rows.shape[1]}).",
            )
        dense = centers.toarray() if is_sparse(centers) else to_host(centers)
        return np.array(dense, np.float64, order="C")

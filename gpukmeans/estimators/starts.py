"""From ``n_clusters``, ``init``, ``n_init`` and ``random_state`` to starting centres."""

from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_sparse, to_host, to_namespace
from gpukmeans.core.points import Points
from gpukmeans.core.restarts import automatic_starts
from gpukmeans.core.seeding import SEEDINGS
from gpukmeans.errors import InputError
from gpukmeans.inputs.arrays import as_rows, count_held
from gpukmeans.inputs.parameters import (
    checked_clusters,
    checked_seed,
    generator,
    one_of,
    positive_integer,
)
from gpukmeans.inputs.ranges import usable_centers
from gpukmeans.support.caching import cached_property


class Starts:
    def __init__(self, model: Any, rows: Array, weights: np.ndarray | None) -> None:
        self.k = checked_clusters(model.n_clusters, rows.shape[0])
        self._random_state = checked_seed(model.random_state)
        self._init, self._rows = model.init, rows
        if isinstance(model.n_init, str) and model.n_init == "auto":
            self.count = automatic_starts((count_held(rows, weights), rows.shape[1]), self.k)
        else:
            self.count = positive_integer("n_init", model.n_init, "'auto'")
        if isinstance(self._init, str) or self._init is None:
            one_of("init", self._init, SEEDINGS, "an array of centres")
        elif not callable(self._init):
            self._init, self.count = self._given(self._init), 1

    @cached_property
    def rng(self) -> np.random.Generator:
        """Made only if it is needed, since that takes as long as a small fit's steps."""
        return np.random.default_rng(self._seed)

    def rewind(self) -> None:
        """Go back to the first random number, so that a job which is run again is the same job."""
        vars(self).pop("rng", None)

    def next(self, points: Points) -> Array:
        if isinstance(self._init, str):
            return points.take(SEEDINGS[self._init](points, self.k, self.rng))
        centers = self._init
        if callable(centers):
            legacy_rng = np.random.RandomState(self.rng.integers(1 << 32))
            centers = self._given(centers(self._rows, self.k, random_state=legacy_rng))
        return to_namespace(points.xp, usable_centers(centers, points, "init"))

    @cached_property
    def _seed(self) -> np.integer:
        return generator(self._random_state).integers(1 << 63)

    def _given(self, init: Any) -> np.ndarray:
        centers = as_rows(init, "init")
        if centers.shape != (self.k, self._rows.shape[1]):
            raise InputError(
                f"init has shape {centers.shape}. Give a row for each of n_clusters={self.k} "
                f"centres, as wide as X ({self._rows.shape[1]})."
            )
        dense = centers.toarray() if is_sparse(centers) else to_host(centers)
        return np.array(dense, np.float64, order="C")

"""``kmeans_plusplus``: starting centres, with no fit."""

from typing import Any

import numpy as np

from gpukmeans.backends import dispatch
from gpukmeans.core.arrays import Array
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.points import Points
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.arrays import as_rows, as_weights
from gpukmeans.inputs.parameters import Seed, checked_clusters, draw_seed
from gpukmeans.inputs.ranges import check_fittable


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Seed = None,
    device: str = "auto",
    x_squared_norms: Any = None,
    n_local_trials: None = None,
) -> tuple[Array, Array]:
    """The first start that ``init="k-means++"`` would make with this seed, and its indices.

    The last two parameters are scikit-learn's. The norms are not needed, and the trials are fixed.
    """
    if n_local_trials is not None:
        raise InputError(Parameter("n_local_trials"), " is always 2 + log(k). Leave it out.")
    rows = as_rows(X, lazy=True)
    weights = as_weights(sample_weight, rows.shape[0])
    k, seed = checked_clusters(n_clusters, rows.shape[0]), draw_seed(random_state)

    def job(points: Points) -> tuple[Array, Array]:
        check_fittable(points, weights)
        indices = kmeans_plus_plus(points, k, np.random.default_rng(seed))
        return points.take(indices), indices

    work = 4 * rows.shape[0] * rows.shape[1] * k
    centers, indices = dispatch.run(
        job,
        rows,
        weights,
        SQUARED_EUCLIDEAN,
        device=device,
        work=work,
        reads="often",
        in_kernels=True,
    )
    return dispatch.like_input(centers, rows), dispatch.like_input(indices, rows)

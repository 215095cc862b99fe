"""Spectral clustering: k-means on the embedding of a graph, by default of nearest neighbours."""

import math
from typing import Any, Self

import numpy as np

from gpukmeans.backends import dispatch
from gpukmeans.core.arrays import Array
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.kmeans import KMeans
from gpukmeans.estimators.sklearn_bases import ClusterMixin
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import (
    Seed,
    checked_clusters,
    draw_seed,
    non_negative,
    one_of,
    positive_integer,
)
from gpukmeans.inputs.ranges import check_fittable, check_pairwise

_MOST_CELLS = 1 << 28
_WORK_PER_CELL = 10_000
_PRECOMPUTED = "precomputed", "precomputed_nearest_neighbors"
_AFFINITIES = "auto", "nearest_neighbors", "rbf", *_PRECOMPUTED


class SpectralClustering(ClusterMixin, Estimator):
    """Clusters that hold together through chains of near neighbours, whatever their shape.

    Args:
        n_clusters: how many clusters to find.
        n_neighbors: how many distinct rows each row is linked to. Fewer follow thinner shapes, and
            more withstand more noise.
        affinity: the graph. "nearest_neighbors" links those. "rbf" links every pair, with a weight
            of ``exp(-gamma * distance**2)``. With "precomputed", ``X`` holds the weights, and with
            "precomputed_nearest_neighbors" the distances. "auto" is "rbf" if ``gamma`` is given,
            and otherwise "nearest_neighbors".
        gamma: 1 by default.
        n_components: the eigenvectors in the embedding. By default, one for each cluster.
        assign_labels: "kmeans", or "discretize" or "cluster_qr", which rotate the embedding.
        n_init: the starts of that k-means.
        random_state: a seed or a NumPy generator. One seed gives one result.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        eigen_solver, and those after it: scikit-learn's, and of no effect.

    Attributes:
        labels_: the cluster of each fitted row.
        cluster_sizes_: the number of rows in each cluster.
        inertia_: the cost of the final k-means, in the embedding and not in the units of ``X``.
        n_iter_: the iterations of that k-means.
        converged_: whether both the eigenvectors and that k-means converged.
        device_: where the fit ran, such as "cpu" or "cuda:0".
    """

    n_clusters: int
    n_neighbors: int
    affinity: str
    gamma: float | None
    n_components: int | None
    assign_labels: str
    n_init: int
    random_state: Seed

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 10,
        affinity: str = "auto",
        gamma: float | None = None,
        n_components: int | None = None,
        assign_labels: str = "kmeans",
        n_init: int = 10,
        random_state: Seed = None,
        device: str = "auto",
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        # SciPy is slow to import.
        from gpukmeans.estimators.graphs import given
        from gpukmeans.estimators.spectral_steps import SpectralSteps

        n_neighbors, rows = positive_integer("n_neighbors", self.n_neighbors), as_rows(X)
        k = checked_clusters(self.n_clusters, rows.shape[0])
        affinity, seed = self._affinity(), draw_seed(self.random_state)
        gamma = 1.0 if self.gamma is None else non_negative("gamma", self.gamma)
        n_init = positive_integer("n_init", self.n_init)
        n_vectors = self._n_vectors(k, rows.shape[0])
        _check_sizes(rows.shape[0], k, n_vectors, n_neighbors, affinity)

        def job(points: Points) -> tuple[KMeans, bool]:
            check_fittable(points, None)
            rng = np.random.default_rng(seed)
            steps = SpectralSteps(
                points, k, n_neighbors, rng, n_vectors, self.assign_labels, n_init
            )
            if affinity == "nearest_neighbors":
                return steps.run()
            if affinity == "rbf":
                return steps.cut(given.gaussian_graph(points, gamma))
            check_pairwise(rows, Parameter("affinity", affinity))
            if affinity == "precomputed":
                return steps.cut(given.symmetric_graph(rows))
            return steps.cut(given.neighbor_graph(rows, steps.list_length(rows.shape[0])))

        work = rows.shape[0] * min(rows.shape[1], 256) * _WORK_PER_CELL
        final, embedding_converged = dispatch.run(
            job, rows, None, SQUARED_EUCLIDEAN, device=self.device, work=work
        )
        self.labels_ = dispatch.like_input(final.labels_, rows)
        self.cluster_sizes_ = dispatch.like_input(final.cluster_sizes_, rows)
        self.inertia_, self.n_iter_, self.device_ = final.inertia_, final.n_iter_, final.device_
        self.converged_ = embedding_converged and final.converged_
        self._remember_columns(X, rows)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in _PRECOMPUTED
        return tags

    def _affinity(self) -> str:
        affinity = one_of("affinity", self.affinity, _AFFINITIES)
        if affinity == "auto":
            return "nearest_neighbors" if self.gamma is None else "rbf"
        return affinity

    def _n_vectors(self, k: int, n_rows: int) -> int:
        one_of("assign_labels", self.assign_labels, ("kmeans", "discretize", "cluster_qr"))
        if self.n_components is None:
            return k
        count = positive_integer("n_components", self.n_components, "None")
        if count != k and self.assign_labels != "kmeans":
            raise InputError(
                Parameter("assign_labels", self.assign_labels),
                " needs one component for each cluster. Leave out ",
                Parameter("n_components"),
                ".",
            )
        # The first eigenvector alone says nothing.
        return min(max(count, min(k, 2)), n_rows)


def _check_sizes(n_rows: int, k: int, n_vectors: int, n_neighbors: int, affinity: str) -> None:
    if affinity == "rbf" and n_rows**2 > 2 * _MOST_CELLS:
        raise InputError(
            Parameter("affinity", "rbf"),
            f" links every pair of rows, so takes at most {math.isqrt(2 * _MOST_CELLS):,}. Give ",
            Parameter("affinity", "nearest_neighbors"),
            ".",
        )
    counts = {
        "n_clusters": k,
        "n_components": n_vectors,
        "n_neighbors": min(n_neighbors, n_rows // k),
    }
    for name, count in counts.items():
        if n_rows * count > _MOST_CELLS:
            raise InputError(
                f"{n_rows:,} rows allow ",
                Parameter(name),
                f" to be at most {_MOST_CELLS // n_rows:,} in spectral clustering. "
                "Lower it, give fewer rows, or use k-means.",
            )

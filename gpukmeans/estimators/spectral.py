"""Spectral clustering: k-means on the embedding of a graph of nearest neighbours."""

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
from gpukmeans.inputs.parameters import Seed, checked_clusters, draw_seed, positive_integer
from gpukmeans.inputs.ranges import check_fittable

_MOST_CELLS = 1 << 28
_WORK_PER_CELL = 10_000


class SpectralClustering(ClusterMixin, Estimator):
    """Clusters that hold together through chains of near neighbours, whatever their shape.

    Args:
        n_clusters: how many clusters to find.
        n_neighbors: how many distinct rows each row is linked to. Fewer follow thinner shapes, and
            more withstand more noise.
        random_state: a seed or a NumPy generator. One seed gives one result.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".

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
    random_state: Seed

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 10,
        random_state: Seed = None,
        device: str = "auto",
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of ``X``. ``y`` is ignored."""
        from gpukmeans.estimators.spectral_steps import SpectralSteps  # SciPy is slow to import.

        n_neighbors, rows = positive_integer("n_neighbors", self.n_neighbors), as_rows(X)
        k = checked_clusters(self.n_clusters, rows.shape[0])
        _check_sizes(rows.shape[0], k, n_neighbors)
        seed = draw_seed(self.random_state)

        def job(points: Points) -> tuple[KMeans, bool]:
            check_fittable(points, None)
            return SpectralSteps(points, k, n_neighbors, np.random.default_rng(seed)).run()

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


def _check_sizes(n_rows: int, k: int, n_neighbors: int) -> None:
    for name, count in ("n_clusters", k), ("n_neighbors", min(n_neighbors, n_rows // k)):
        if n_rows * count > _MOST_CELLS:
            raise InputError(
                f"{n_rows:,} rows allow ",
                Parameter(name),
                f" to be at most {_MOST_CELLS // n_rows:,} in spectral clustering. "
                "Lower it, give fewer rows, or use k-means.",
            )

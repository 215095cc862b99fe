"""Spectral clustering: k-means on the embedding of a graph of nearest neighbours."""

from typing import Any, Self

import numpy as np

from gpukmeans import backends, progress
from gpukmeans.core.arrays import Array
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.kmeans import KMeans
from gpukmeans.graphs.distinct import distinct_rows
from gpukmeans.graphs.neighbors import nearest_neighbors
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import Seed, generator, positive_integer
from gpukmeans.inputs.ranges import check_fittable

_STARTS = 10
_INDEX_ITERATIONS = 8
_WORK_PER_CELL = 10_000


class SpectralClustering(Estimator):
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

    _estimator_kind = "clusterer"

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
        k = positive_integer("n_clusters", self.n_clusters)
        n_neighbors, rows = positive_integer("n_neighbors", self.n_neighbors), as_rows(X)
        if k > rows.shape[0]:
            raise InputError(
                f"n_clusters={k} is more than the number of rows, n_samples={rows.shape[0]}. "
                "Ask for fewer clusters."
            )
        seed = generator(self.random_state).integers(1 << 63)

        def job(points: Points) -> tuple[KMeans, bool]:
            check_fittable(points, None)
            return _Fit(points, k, n_neighbors, np.random.default_rng(seed)).run()

        work = rows.shape[0] * min(rows.shape[1], 256) * _WORK_PER_CELL
        final, settled = backends.run(
            job, rows, None, SQUARED_EUCLIDEAN, device=self.device, work=work
        )
        self.labels_ = backends.like_input(final.labels_, rows)
        self.cluster_sizes_ = backends.like_input(final.cluster_sizes_, rows)
        self.inertia_, self.n_iter_, self.device_ = final.inertia_, final.n_iter_, final.device_
        self.converged_ = settled and final.converged_
        self._remember_columns(X, rows)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).labels_


class _Fit:
    def __init__(self, points: Points, k: int, n_neighbors: int, rng: np.random.Generator) -> None:
        self.points, self.k, self.n_neighbors, self.rng = points, k, n_neighbors, rng

    def run(self) -> tuple[KMeans, bool]:
        xp = self.points.xp
        firsts, places = distinct_rows(self.points)
        if len(firsts) <= self.k:
            return self.split(xp.asarray(places[:, None].astype(np.float64))), True
        embedding, settled = self.embed(self.points.take(xp.asarray(firsts)))
        return self.split(embedding[xp.asarray(places)]), settled

    def embed(self, rows: Array) -> tuple[Array, bool]:
        from gpukmeans.graphs.embedding import embed  # SciPy takes a while to import.

        # A list longer than a cluster would have to reach into the next.
        count = min(self.n_neighbors, len(rows) - 1, max(len(rows) // self.k, 2))
        return embed(
            rows, nearest_neighbors(rows, count, self.quantize, self.rng), self.k, self.rng
        )

    def split(self, embedding: Array) -> KMeans:
        model = KMeans(self.k, n_init=_STARTS, random_state=self.rng, device=self.points.device)
        return model.fit(embedding)

    def quantize(self, rows: Array, n_cells: int) -> Array:
        model = KMeans(n_cells, init="random", n_init=1, max_iter=_INDEX_ITERATIONS)
        model.set_params(random_state=self.rng, device=self.points.device)
        with progress.muted():
            return model.fit(rows).cluster_centers_

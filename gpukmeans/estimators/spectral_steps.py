"""The steps of a spectral fit, several of which are fits of other estimators."""

from dataclasses import dataclass

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.points import Points
from gpukmeans.estimators.graphs.distinct import distinct_rows
from gpukmeans.estimators.graphs.embedding import Embedding, embed, unit_rows
from gpukmeans.estimators.graphs.given import embed_graph
from gpukmeans.estimators.graphs.neighbors import nearest_neighbors
from gpukmeans.estimators.graphs.rotation import cluster_qr, discretize
from gpukmeans.estimators.kmeans import KMeans
from gpukmeans.estimators.lda import LDA
from gpukmeans.estimators.pca import PCA
from gpukmeans.estimators.starts import PLAIN_LLOYD

_SEARCH_COLUMNS = 64
_LDA_WIDTH = 4  # The second round's LDA draws on this many times the first round's components.
_MOST_COLUMNS_FOR_LDA = 2048  # Beyond this, each further component slows the PCA.
_ROWS_PER_COMPONENT = 10  # With fewer, LDA would only repeat the labels.
_DISCRIMINANT_WEIGHT = 0.7
_PCA_ROWS = 10_000
_INDEX_ITERATIONS = 8


@dataclass(frozen=True)
class SpectralSteps:
    points: Points
    k: int
    n_neighbors: int
    rng: np.random.Generator
    n_vectors: int
    assign_labels: str
    n_init: int

    def run(self) -> tuple[KMeans, bool]:
        """The final k-means, and whether the eigenvectors that it ran on converged."""
        xp, width = self.points.xp, max(_SEARCH_COLUMNS, 2 * self.k)
        firsts, places = distinct_rows(self.points)
        if len(firsts) <= self.k:
            return self._kmeans(xp.asarray(places[:, None].astype(np.float64))), True
        rows, copies = self._coordinates(firsts, width), np.bincount(places)
        embedding = self._embed(rows[:, :width], copies)
        if embedding.cuts_edges and rows.shape[1] > width:
            embedding = self._embed(self._with_discriminants(rows, width, embedding), copies)
        weights = None if embedding.weights is None else embedding.weights[places]
        lengths = None if embedding.lengths is None else embedding.lengths[places]
        points = embedding.points[xp.asarray(places)]
        return self._label(embedding._replace(points=points, weights=weights, lengths=lengths))

    def cut(self, graph: Array) -> tuple[KMeans, bool]:
        """As ``run``, for a given graph."""
        n_parts = max(self.k, self.n_vectors)
        return self._label(embed_graph(graph, n_parts, self.points.xp, self.rng))

    def list_length(self, n_rows: int) -> int:
        # A list longer than a cluster would have to reach into the next.
        return min(self.n_neighbors, n_rows - 1, max(n_rows // self.k - 1, 1))

    def _label(self, embedding: Embedding) -> tuple[KMeans, bool]:
        points = embedding.points
        if embedding.cuts_edges and self.n_vectors < self.k:
            points = unit_rows(points[:, : self.n_vectors])
        if embedding.lengths is None or self.assign_labels == "kmeans":
            return self._kmeans(points, embedding.weights), embedding.converged
        if self.assign_labels == "cluster_qr":
            turned = cluster_qr(to_host(points), embedding.lengths)
        else:
            turned = discretize(to_host(points))
        final = KMeans(self.k, init=np.eye(self.k), max_iter=0, device=self.points.device)
        final.fit(self.points.xp.asarray(turned))
        final.converged_ = True
        return final, embedding.converged

    def _coordinates(self, chosen: np.ndarray, width: int) -> Array:
        """Some rows in float64: as they are if narrow, and otherwise their principal components.

        There are more than ``width`` of those only if a second round is worth making.
        """
        points, xp, n_columns = self.points, self.points.xp, self.points.shape[1]
        if n_columns <= width:
            return points.take(xp.asarray(chosen))
        count = min(_LDA_WIDTH * width, n_columns)
        if n_columns > _MOST_COLUMNS_FOR_LDA or len(chosen) < _ROWS_PER_COMPONENT * count:
            count = min(width, len(chosen))
        progress.report("projecting")
        n_samples = min(len(chosen), max(_PCA_ROWS, _ROWS_PER_COMPONENT * count))
        sample = np.sort(self.rng.choice(chosen, n_samples, replace=False))
        pca = PCA(count, device=points.device).fit(points.stored_rows(sample))
        return xp.asarray(pca._transform(points.stored_rows(chosen), np.float64))

    def _with_discriminants(self, rows: Array, width: int, first: Embedding) -> Array:
        """The leading columns, beside the directions that separate the first round's clusters."""
        with progress.muted():
            labels = to_host(self._kmeans(first.points, first.weights).labels_)
        separating = LDA(device=self.points.device).fit(rows, labels)._transform(rows, np.float64)
        leading = rows[:, :width]
        weight = (
            _DISCRIMINANT_WEIGHT * (leading.var(axis=0).sum() / separating.var(axis=0).sum()) ** 0.5
        )
        return self.points.xp.hstack([leading, weight * separating])

    def _embed(self, rows: Array, copies: np.ndarray) -> Embedding:
        neighbors = nearest_neighbors(rows, self.list_length(len(rows)), self._quantize, self.rng)
        return embed(rows, neighbors, copies, max(self.k, self.n_vectors), self.rng)

    def _kmeans(self, embedding: Array, weights: np.ndarray | None = None) -> KMeans:
        model = KMeans(
            self.k,
            n_init=self.n_init,
            random_state=self.rng,
            device=self.points.device,
            **PLAIN_LLOYD,
        )
        return model.fit(embedding, sample_weight=weights)

    def _quantize(self, rows: Array, n_cells: int) -> Array:
        model = KMeans(n_cells, init="random", n_init=1, max_iter=_INDEX_ITERATIONS)
        model.set_params(random_state=self.rng, device=self.points.device)
        with progress.muted():
            return model.fit(rows).cluster_centers_

"""The steps of a spectral fit, several of which are fits of other estimators."""

from dataclasses import dataclass

import numpy as np

from gpukmeans import progress
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.points import Points
from gpukmeans.estimators.graphs.distinct import distinct_rows
from gpukmeans.estimators.graphs.embedding import Embedding, embed
from gpukmeans.estimators.graphs.neighbors import nearest_neighbors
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
_STARTS = 10


@dataclass(frozen=True)
class SpectralSteps:
    points: Points
    k: int
    n_neighbors: int
    rng: np.random.Generator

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
        return self._kmeans(embedding.points[xp.asarray(places)], weights), embedding.converged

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
        return xp.asarray(pca.transform(points.stored_rows(chosen)))

    def _with_discriminants(self, rows: Array, width: int, first: Embedding) -> Array:
        """The leading columns, beside the directions that separate the first round's clusters."""
        with progress.muted():
            labels = to_host(self._kmeans(first.points, first.weights).labels_)
        separating = LDA(device=self.points.device).fit_transform(rows, labels)
        leading = rows[:, :width]
        weight = (
            _DISCRIMINANT_WEIGHT * (leading.var(axis=0).sum() / separating.var(axis=0).sum()) ** 0.5
        )
        return self.points.xp.hstack([leading, weight * separating])

    def _embed(self, rows: Array, copies: np.ndarray) -> Embedding:
        # A list longer than a cluster would have to reach into the next.
        count = min(self.n_neighbors, len(rows) - 1, max(len(rows) // self.k - 1, 1))
        neighbors = nearest_neighbors(rows, count, self._quantize, self.rng)
        return embed(rows, neighbors, copies, self.k, self.rng)

    def _kmeans(self, embedding: Array, weights: np.ndarray | None = None) -> KMeans:
        model = KMeans(
            self.k, n_init=_STARTS, random_state=self.rng, device=self.points.device, **PLAIN_LLOYD
        )
        return model.fit(embedding, sample_weight=weights)

    def _quantize(self, rows: Array, n_cells: int) -> Array:
        model = KMeans(n_cells, init="random", n_init=1, max_iter=_INDEX_ITERATIONS)
        model.set_params(random_state=self.rng, device=self.points.device)
        with progress.muted():
            return model.fit(rows).cluster_centers_

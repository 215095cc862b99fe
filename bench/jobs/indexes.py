"""The centres and labels for a vector index, beside faiss and SuperKMeans with their defaults.

Each time includes labelling every row, and each cost is that of the contender's own labels.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from bench.data import random_start
from bench.peers import Fit
from bench.quality import cost_of_labels, ivf_recall
from bench.race import Problem, Race, Run
from gpukmeans import KMeans, MiniBatchKMeans

_QUERIES, _NEIGHBORS, _SHARE_SCANNED = 1000, 10, 0.01


def index_default(problem: Problem) -> Race:
    return _race(problem, KMeans())


def index_hierarchical(problem: Problem) -> Race:
    return _race(problem, KMeans(init="hierarchical", max_iter=0))


def index_minibatch(problem: Problem) -> Race:
    return _race(problem, MiniBatchKMeans())


def _race(problem: Problem, model: Any) -> Race:
    X, _, k, device = problem
    model.set_params(n_clusters=k, random_state=0, device=device)
    queries = random_start(X, min(_QUERIES, len(X)))
    search = NearestNeighbors(n_neighbors=_NEIGHBORS + 1).fit(X)
    neighbors = search.kneighbors(queries, return_distance=False)[:, 1:]  # The first is the query.

    def quality(fit: Fit) -> dict[str, float]:
        recall = ivf_recall(queries, neighbors, fit.centers, fit.labels, _SHARE_SCANNED * len(X))
        return {"cost": cost_of_labels(X, fit.labels, fit.centers), f"recall@{_NEIGHBORS}": recall}

    return Race(
        partial(Fit.of, model, X),
        {"SuperKMeans": partial(_superkmeans, X, k), "faiss": partial(_faiss, X, k)},
        quality,
        warm_up=partial(model.fit, X[: max(2 * k, len(X) // 8)]),
        share_peers=True,
    )


def _superkmeans(X: np.ndarray, k: int) -> Run:
    from superkmeans import SuperKMeans

    def fit() -> Fit:
        model = SuperKMeans(k, X.shape[1])
        centers = model.train(X)
        return Fit(centers, model.assign_training_points(X, centers))  # This is its faster way.

    return fit


def _faiss(X: np.ndarray, k: int) -> Run:
    import faiss

    def fit() -> Fit:
        model = faiss.Kmeans(X.shape[1], k)
        model.train(X)
        return Fit(model.centroids, model.assign(X)[1])

    return fit

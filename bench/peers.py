"""Other libraries' k-means. Each is imported only when it runs, so a missing one stops no other."""

import importlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import psutil
from scipy.sparse import issparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin

from bench.race import Run, Skip


class Fit(NamedTuple):
    centers: np.ndarray
    labels: np.ndarray | None
    n_iter: int | None = None

    @classmethod
    def of(cls, model: Any, X: Any) -> "Fit":
        """Fit any estimator that has scikit-learn's attributes."""
        model.fit(X)
        return cls(model.cluster_centers_, model.labels_, model.n_iter_)


def dense_float32(X: Any) -> np.ndarray:
    """faiss, SuperKMeans and OpenCV take nothing else, so they get float64 as float32 too."""
    if issparse(X):
        raise Skip("it takes no sparse rows")
    return X.astype(np.float32, copy=False)


def _like_sklearn(module: str, algorithm: str, X: Any, k: int, **options: Any) -> Any:
    bounds = X.shape[0] * k * X.dtype.itemsize
    if algorithm == "elkan" and bounds > psutil.virtual_memory().available / 4:
        raise Skip(f"its bounds would take {bounds / 1e9:.0f} GB")
    return importlib.import_module(f"{module}.cluster").KMeans(k, algorithm=algorithm, **options)


ESTIMATORS = {
    "scikit-learn lloyd": partial(_like_sklearn, "sklearn", "lloyd"),
    "scikit-learn elkan": partial(_like_sklearn, "sklearn", "elkan"),
    "intelex": partial(_like_sklearn, "sklearnex", "lloyd"),
}
"""From the rows, k and options to an unfitted ``KMeans``."""


def _estimator(name: str, X: Any, start: np.ndarray, n_iter: int) -> Run:
    model = ESTIMATORS[name](X, len(start), init=start, n_init=1, max_iter=n_iter, tol=0)
    return partial(Fit.of, model, X)


def _faiss(X: Any, start: np.ndarray, n_iter: int) -> Run:
    import faiss

    X, start = dense_float32(X), dense_float32(start)

    def fit() -> Fit:
        # By default it would keep only 256 rows for each centre.
        every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
        model = faiss.Kmeans(X.shape[1], len(start), niter=n_iter, **every_row)
        model.train(X, init_centroids=start)
        return Fit(model.centroids, None, len(model.obj))

    return fit


def _superkmeans(X: Any, start: np.ndarray, n_iter: int) -> Run:
    """It takes no start, so it draws its own."""
    from superkmeans import SuperKMeans

    X = dense_float32(X)

    def fit() -> Fit:
        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        model = SuperKMeans(
            *start.shape, hierarchical=False, iters=n_iter, early_termination=False, **every_row
        )
        return Fit(model.train(X), None, len(model.iteration_stats))

    return fit


def _opencv(X: Any, start: np.ndarray, n_iter: int) -> Run:
    """It starts from labels, so it gets its first assignment free."""
    import cv2

    X = dense_float32(X)
    labels = pairwise_distances_argmin(X, dense_float32(start)).astype(np.int32)[:, None]
    n_iter = min(max(n_iter, 2), 100)  # OpenCV would do so silently.
    stop = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, n_iter, 0.0

    def fit() -> Fit:
        found = cv2.kmeans(X, len(start), labels.copy(), stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)
        return Fit(found[2], None, n_iter)

    return fit


LLOYD = {name: partial(_estimator, name) for name in ESTIMATORS} | {
    "faiss": _faiss,
    "SuperKMeans": _superkmeans,
    "OpenCV": _opencv,
}
"""From the rows, a start and a number of iterations to the work that is timed."""


def plain_kmedians(X: np.ndarray, start: np.ndarray, max_iter: int) -> Fit:
    """The loop that one writes with NumPy and SciPy. It stops when no row moves."""
    rows, centers = X.astype(np.float64), start.astype(np.float64)
    labels = np.full(len(X), -1)
    for n_iter in range(1, max_iter + 1):
        before, labels = labels, cdist(rows, centers, "cityblock").argmin(axis=1)
        if np.array_equal(before, labels):
            return Fit(centers, None, n_iter)
        for cluster in np.unique(labels):
            centers[cluster] = np.median(X[labels == cluster], axis=0)
    return Fit(centers, None, max_iter)

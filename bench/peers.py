"""Other libraries' k-means behind one signature, and one measure of cost for them all."""

import importlib
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

OURS = "gpukmeans"
_BLOCK_VALUES = 1 << 22


class Fit(NamedTuple):
    centers: np.ndarray
    n_iter: int

    @classmethod
    def of(cls, model: Any, X: Any) -> "Fit":
        """Fit any estimator that has scikit-learn's attributes."""
        model.fit(X)
        return cls(model.cluster_centers_, model.n_iter_)


class Peer(NamedTuple):
    module: str
    prepare: Callable[[Any, np.ndarray, int], Callable[[], Fit]]
    """From rows, a start and a number of iterations to the work that is timed."""
    dense_float32_only: bool = False
    caveat: str = ""


def estimator(module: str, k: int, **options: Any) -> Any:
    """``KMeans`` from scikit-learn or from its Intel extension."""
    return importlib.import_module(f"{module}.cluster").KMeans(k, **options)


def like_sklearn(
    module: str, algorithm: str, X: Any, start: np.ndarray, n_iter: int, tol: float = 0.0
) -> Callable[[], Fit]:
    options = {"init": start, "n_init": 1, "max_iter": n_iter, "tol": tol, "algorithm": algorithm}
    return partial(Fit.of, estimator(module, len(start), **options), X)


def _faiss(X: np.ndarray, start: np.ndarray, n_iter: int) -> Callable[[], Fit]:
    import faiss

    def fit() -> Fit:
        # By default it would keep only 256 rows for each centre.
        every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": len(X)}
        model: Any = faiss.Kmeans(X.shape[1], len(start), niter=n_iter, **every_row)
        model.train(X, init_centroids=start)
        return Fit(model.centroids, len(model.obj))

    return fit


def _superkmeans(X: np.ndarray, start: np.ndarray, n_iter: int) -> Callable[[], Fit]:
    from superkmeans import SuperKMeans

    def fit() -> Fit:
        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        model = SuperKMeans(
            *start.shape, hierarchical=False, iters=n_iter, early_termination=False, **every_row
        )
        return Fit(model.train(X), len(model.iteration_stats))

    return fit


def _opencv(X: np.ndarray, start: np.ndarray, n_iter: int) -> Callable[[], Fit]:
    import cv2

    labels = pairwise_distances_argmin(X, start).astype(np.int32)[:, None]
    n_iter = min(max(n_iter, 2), 100)  # OpenCV would do so silently.
    stop = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, n_iter, 0.0

    def fit() -> Fit:
        found = cv2.kmeans(X, len(start), labels.copy(), stop, 1, cv2.KMEANS_USE_INITIAL_LABELS)
        return Fit(found[2], n_iter)

    return fit


_PEERS = {
    "scikit-learn lloyd": Peer("sklearn", partial(like_sklearn, "sklearn", "lloyd")),
    "scikit-learn elkan": Peer("sklearn", partial(like_sklearn, "sklearn", "elkan")),
    "intelex": Peer("sklearnex", partial(like_sklearn, "sklearnex", "lloyd")),
    "faiss": Peer("faiss", _faiss, True),
    "SuperKMeans": Peer("superkmeans", _superkmeans, True, "takes no start, so it draws its own"),
    "OpenCV": Peer(
        "cv2", _opencv, True, "gets its first assignment free, and makes 100 iterations at most"
    ),
}
PEERS = {name: peer for name, peer in _PEERS.items() if find_spec(peer.module)}
MISSING = [name for name in _PEERS if name not in PEERS]


def plain_kmedians(X: np.ndarray, start: np.ndarray, max_iter: int) -> Fit:
    """The loop that one writes with NumPy and SciPy. It stops when no row moves."""
    rows, centers = X.astype(np.float64), start.astype(np.float64)
    labels = np.full(len(X), -1)
    for n_iter in range(1, max_iter + 1):
        before, labels = labels, cdist(rows, centers, "cityblock").argmin(axis=1)
        if np.array_equal(before, labels):
            return Fit(centers, n_iter)
        for cluster in np.unique(labels):
            centers[cluster] = np.median(X[labels == cluster], axis=0)
    return Fit(centers, max_iter)


def random_start(X: Any, k: int, seed: int = 0) -> np.ndarray:
    rows = X[np.random.default_rng(seed).choice(X.shape[0], k, replace=False)]
    return np.ascontiguousarray(rows.toarray() if issparse(rows) else rows)


def cost(X: Any, centers: np.ndarray, metric: str = "euclidean") -> float:
    """In float64, since each library rounds its own figure differently."""
    centers = centers.astype(np.float64)
    step = max(1, _BLOCK_VALUES // (len(centers) if issparse(X) else max(centers.shape)))
    options = {"squared": True} if metric == "euclidean" else {}
    blocks = (X[first : first + step].astype(np.float64) for first in range(0, X.shape[0], step))
    return sum(pairwise_distances(b, centers, metric, **options).min(axis=1).sum() for b in blocks)

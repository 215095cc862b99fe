"""Races between fitted models that hold the same centres."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.neighbors import NearestNeighbors

import gpukmeans
from bench import peers
from bench.grid.data import for_peers
from bench.grid.limits import Work
from bench.grid.race import Race, Run
from bench.peers import PEERS, random_start

NEIGHBORS = 5


class _Models:
    def __init__(self, X: Any, k: int, device: str, n_rows: int | None = None) -> None:
        self.centers = random_start(for_peers(X), k)
        self.X = X if n_rows is None else X[:n_rows]
        self.rows = for_peers(self.X)
        self.ours = self._holding_centers(partial(gpukmeans.KMeans, device=device))

    def like_sklearn(self, method: str) -> dict[str, Callable[[], Run]]:
        def prepare(module: str) -> Run:
            model = self._holding_centers(partial(peers.estimator, module))
            return partial(getattr(model, method), self.rows)

        modules = {"scikit-learn": "sklearn"} | self.if_installed("intelex", "sklearnex")
        return {name: partial(prepare, module) for name, module in modules.items()}

    def if_installed(self, name: str, value: Any) -> dict[str, Any]:
        able = name in PEERS and not (issparse(self.X) and PEERS[name].dense_float32_only)
        return {name: value} if able else {}

    def in_float32(self) -> list[np.ndarray]:
        return [each.astype(np.float32, copy=False) for each in (self.rows, self.centers)]

    def faiss(self, n: int, finish: Callable[[np.ndarray, np.ndarray], Any]) -> dict[str, Any]:
        def prepare() -> Run:
            import faiss

            rows, centers = self.in_float32()
            index = faiss.IndexFlatL2(centers.shape[1])
            index.add(centers)
            return lambda: finish(*index.search(rows, n))

        return self.if_installed("faiss", prepare)

    def cost_of_labels(self, labels: np.ndarray) -> float:
        labels = labels.ravel()
        return sum(peers.cost(self.X[labels == j], self.centers[[j]]) for j in np.unique(labels))

    def _holding_centers(self, model: Any) -> Any:
        # intelex leaves a fit to scikit-learn unless there are more rows than centres.
        twice = self.centers.repeat(2, axis=0)
        return model(len(self.centers), init=self.centers, n_init=1, max_iter=1).fit(twice)


def predict(X: Any, k: int, device: str, n_rows: int | None = None) -> Race:
    models = _Models(X, k, device, n_rows)

    def superkmeans() -> Run:
        from superkmeans import SuperKMeans

        return partial(SuperKMeans(k, X.shape[1], hierarchical=False).assign, *models.in_float32())

    def opencv() -> Run:
        import cv2

        search = partial(cv2.batchDistance, *models.in_float32(), cv2.CV_32F)
        return lambda: search(normType=cv2.NORM_L2SQR, K=1)[1]

    return Race(
        partial(models.ours.predict, models.X),
        models.like_sklearn("predict")
        | models.faiss(1, lambda _, labels: labels)
        | models.if_installed("SuperKMeans", superkmeans)
        | models.if_installed("OpenCV", opencv),
        models.cost_of_labels,
        Work.of(models.X, k),
    )


def predict_one(X: Any, k: int, device: str) -> Race:
    return predict(X, k, device, n_rows=1)


def transform(X: Any, k: int, device: str) -> Race:
    models = _Models(X, k, device)

    def from_faiss() -> Run:
        import faiss

        rows, centers = models.in_float32()

        def run() -> np.ndarray:
            squares = faiss.pairwise_distances(rows, centers)
            return np.sqrt(squares.clip(0, out=squares), out=squares)

        return run

    written = X.shape[0] * k * models.ours.transform(X[:1]).itemsize
    return Race(
        partial(models.ours.transform, X),
        models.like_sklearn("transform") | models.if_installed("faiss", from_faiss),
        lambda distances: np.square(distances.min(axis=1), dtype=np.float64).sum(),
        Work.of(X, k, written=written),
    )


def nearest(X: Any, k: int, device: str) -> Race:
    models = _Models(X, k, device)

    def scikit_learn() -> Run:
        index = NearestNeighbors(n_neighbors=NEIGHBORS, n_jobs=-1).fit(models.centers)
        return lambda: index.kneighbors(models.rows)[0]

    return Race(
        lambda: models.ours.nearest(X, NEIGHBORS)[1],
        {"scikit-learn": scikit_learn} | models.faiss(NEIGHBORS, lambda d2, _: np.sqrt(d2)),
        lambda distances: np.square(distances, dtype=np.float64).sum(),
        Work.of(X, k),
        f"the {NEIGHBORS} nearest centres",
    )


def score(X: Any, k: int, device: str) -> Race:
    models = _Models(X, k, device)
    return Race(
        partial(models.ours.score, X),
        models.like_sklearn("score") | models.faiss(1, lambda d2, _: -d2.sum(dtype=np.float64)),
        lambda found: -float(found),
        Work.of(X, k),
    )

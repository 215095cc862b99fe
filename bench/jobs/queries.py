"""Fitted models that hold the same centres."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from bench.data import for_peers, random_start
from bench.peers import dense_float32
from bench.quality import cost_of_labels
from bench.race import Problem, Race, Run
from gpukmeans import KMeans

_NEIGHBORS = 5


class _Models:
    def __init__(self, problem: Problem, n_rows: int | None = None) -> None:
        self.centers = random_start(for_peers(problem.X), problem.k)
        self.X = problem.X[:n_rows]
        self.rows = for_peers(self.X)
        self.ours = self._holding_centers(partial(KMeans, device=problem.device))

    def like_sklearn(self, method: str) -> dict[str, Callable[[], Run]]:
        def prepare(module: str) -> Run:
            model = self._holding_centers(importlib.import_module(f"{module}.cluster").KMeans)
            return partial(getattr(model, method), self.rows)

        return {
            "scikit-learn": partial(prepare, "sklearn"),
            "intelex": partial(prepare, "sklearnex"),
        }

    def in_float32(self) -> tuple[np.ndarray, np.ndarray]:
        return dense_float32(self.rows), dense_float32(self.centers)

    def faiss(self, n: int, finish: Callable[[np.ndarray, np.ndarray], Any]) -> Run:
        """``finish`` makes the answer from the nearest centres' squared distances and indices."""
        import faiss

        rows, centers = self.in_float32()
        index = faiss.IndexFlatL2(centers.shape[1])
        index.add(centers)
        return lambda: finish(*index.search(rows, n))

    def _holding_centers(self, estimator: Callable) -> Any:
        # intelex leaves a fit to scikit-learn unless there are more rows than centres.
        twice = self.centers.repeat(2, axis=0)
        return estimator(len(self.centers), init=self.centers, n_init=1, max_iter=1).fit(twice)


def predict(problem: Problem, n_rows: int | None = None) -> Race:
    models = _Models(problem, n_rows)

    def superkmeans() -> Run:
        from superkmeans import SuperKMeans

        model = SuperKMeans(*models.centers.shape, hierarchical=False)
        return partial(model.assign, *models.in_float32())

    def opencv() -> Run:
        import cv2

        search = partial(cv2.batchDistance, *models.in_float32(), cv2.CV_32F)
        return lambda: search(normType=cv2.NORM_L2SQR, K=1)[1]

    faiss = partial(models.faiss, 1, lambda _, labels: labels)
    return Race(
        partial(models.ours.predict, models.X),
        models.like_sklearn("predict")
        | {"faiss": faiss, "SuperKMeans": superkmeans, "OpenCV": opencv},
        lambda labels: {"cost": cost_of_labels(models.X, labels.ravel(), models.centers)},
        skip_slow_peers=n_rows is None,
    )


def predict_one(problem: Problem) -> Race:
    return predict(problem, n_rows=1)


def transform(problem: Problem) -> Race:
    models = _Models(problem)

    def from_faiss() -> Run:
        import faiss

        rows, centers = models.in_float32()

        def run() -> np.ndarray:
            squares = faiss.pairwise_distances(rows, centers)
            return np.sqrt(squares.clip(0, out=squares), out=squares)

        return run

    return Race(
        partial(models.ours.transform, models.X),
        models.like_sklearn("transform") | {"faiss": from_faiss},
        lambda distances: _cost(distances.min(axis=1)),
    )


def nearest(problem: Problem) -> Race:
    models = _Models(problem)

    def scikit_learn() -> Run:
        index = NearestNeighbors(n_neighbors=_NEIGHBORS, n_jobs=-1).fit(models.centers)
        return lambda: index.kneighbors(models.rows)[0]

    faiss = partial(models.faiss, _NEIGHBORS, lambda squares, _: np.sqrt(squares))
    return Race(
        lambda: models.ours.nearest(models.X, _NEIGHBORS)[1],
        {"scikit-learn": scikit_learn, "faiss": faiss},
        _cost,
    )


def score(problem: Problem) -> Race:
    models = _Models(problem)
    faiss = partial(models.faiss, 1, lambda squares, _: -squares.sum(dtype=np.float64))
    return Race(
        lambda: np.float64(models.ours.score(models.X)),
        models.like_sklearn("score") | {"faiss": faiss},
        lambda score: {"cost": -score},
    )


def _cost(distances: np.ndarray) -> dict[str, float]:
    return {"cost": np.square(distances, dtype=np.float64).sum()}

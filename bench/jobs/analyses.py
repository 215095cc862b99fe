"""Spectral clustering, projections, silhouettes, segmentation and reading."""

import importlib
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn.cluster
import sklearn.metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gpukmeans
from bench.data import for_peers, random_start
from bench.quality import cost_of_labels
from bench.race import Problem, Race, Run
from gpukmeans import features, metrics


def spectral(problem: Problem) -> Race:
    """scikit-learn gets a graph of 10 neighbours and every core."""
    X, y, k, device = problem

    def peer(solver: str) -> Run:
        model = sklearn.cluster.SpectralClustering(
            k, affinity="nearest_neighbors", eigen_solver=solver, random_state=0, n_jobs=-1
        )
        return partial(model.fit_predict, for_peers(X))

    # Beyond the plane, ARPACK's factors fill in.
    solvers = ("arpack", "lobpcg") if X.shape[1] == 2 else ("lobpcg",)
    return Race(
        partial(gpukmeans.SpectralClustering(k, random_state=0, device=device).fit_predict, X),
        {f"scikit-learn {solver}": partial(peer, solver) for solver in solvers},
        lambda labels: {"accuracy": metrics.accuracy(y, labels)},
    )


def gradient_spectral(problem: Problem) -> Race:
    X, y, k, device = problem
    model = gpukmeans.SpectralClustering(k, random_state=0, device=device)
    return Race(
        lambda: model.fit_predict(features.gradient(X.reshape(-1, 28, 28), device=device)),
        {},
        lambda labels: {"accuracy": metrics.accuracy(y, labels)},
    )


def pca(problem: Problem) -> Race:
    """k is the number of components."""
    X, _, k, device = problem

    def fit(model: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model.fit(rows).explained_variance_, model.components_

    def peer(module: str) -> Run:
        model = importlib.import_module(f"{module}.decomposition").PCA(k, random_state=0)
        return partial(fit, model, for_peers(X))

    return Race(
        partial(fit, gpukmeans.PCA(k, device=device), X),
        {"scikit-learn": partial(peer, "sklearn"), "intelex": partial(peer, "sklearnex")},
        lambda found: {"variance": found[0].sum(dtype=np.float64)},
    )


def lda(problem: Problem) -> Race:
    X, y = problem.X, _nearest_of_random_rows(problem)

    def fit(model: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return model.fit(rows, y).explained_variance_ratio_, model.scalings_

    return Race(
        partial(fit, gpukmeans.LDA(shrinkage=None, device=problem.device), X),
        {"scikit-learn": lambda: partial(fit, LinearDiscriminantAnalysis(), for_peers(X))},
        lambda found: {"first axis": found[0][0]},
    )


def silhouette(problem: Problem) -> Race:
    X, labels = problem.X, _nearest_of_random_rows(problem)
    return Race(
        lambda: np.float64(metrics.silhouette(X, labels, device=problem.device)),
        {"scikit-learn": lambda: partial(sklearn.metrics.silhouette_score, for_peers(X), labels)},
        lambda score: {"silhouette": score},
    )


def segment(problem: Problem) -> Race:
    photo, _, k, device = problem
    pixels = photo.reshape(-1, 3)

    def ours() -> tuple[np.ndarray, np.ndarray]:
        found = gpukmeans.segment(photo, k, device=device)
        return found.labels, found.centers

    def opencv() -> Run:
        import cv2

        # It has no default. This is the earlier of the two stopping rules in its tutorials.
        stop = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 10, 1.0

        def run() -> tuple[np.ndarray, np.ndarray]:
            cv2.setRNGSeed(1)
            rows = pixels.astype(np.float32)
            _, labels, centers = cv2.kmeans(rows, k, None, stop, 1, cv2.KMEANS_PP_CENTERS)
            centers.astype(np.uint8).take(labels.ravel(), axis=0)  # Ours paints the image too.
            return labels, centers

        return run

    return Race(
        ours,
        {"OpenCV": opencv},
        lambda found: {"cost": cost_of_labels(pixels, found[0].ravel(), found[1])},
    )


def read_csv(problem: Problem) -> Race:
    pd.DataFrame(problem.X).add_prefix("c").to_csv("X.csv", index=False)
    return Race(
        lambda: gpukmeans.read("X.csv").X,
        {"pandas": lambda: lambda: pd.read_csv("X.csv").to_numpy()},
        lambda X: {"cells misread": np.count_nonzero(problem.X != X)},
    )


def _nearest_of_random_rows(problem: Problem) -> np.ndarray:
    rows = for_peers(problem.X)
    return sklearn.metrics.pairwise_distances_argmin(rows, random_start(rows, problem.k))

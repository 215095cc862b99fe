"""Races of spectral clustering, the projections and the metrics."""

import importlib
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster
import sklearn.metrics
from scipy.optimize import linear_sum_assignment
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.cluster import contingency_matrix

import gpukmeans
from bench.grid.data import for_peers
from bench.grid.limits import Work
from bench.grid.race import Race, Run
from bench.peers import PEERS, random_start
from gpukmeans import metrics


def spectral(X: Any, k: int, device: str) -> Race:
    def peer(solver: str) -> Run:
        model = sklearn.cluster.SpectralClustering(
            k, affinity="nearest_neighbors", eigen_solver=solver, random_state=0, n_jobs=-1
        )
        return partial(model.fit_predict, for_peers(X))

    return Race(
        partial(gpukmeans.SpectralClustering(k, random_state=0, device=device).fit_predict, X),
        {f"scikit-learn {solver}": partial(peer, solver) for solver in ("arpack", "lobpcg")},
        note="own graphs and seeds",
    )


def pca(X: Any, k: int, device: str) -> Race:
    def peer(module: str) -> Run:
        model = importlib.import_module(f"{module}.decomposition").PCA(k, random_state=0)
        return partial(model.fit, for_peers(X))

    modules = {"scikit-learn": "sklearn"} | ({"intelex": "sklearnex"} if "intelex" in PEERS else {})
    return Race(
        partial(gpukmeans.PCA(k, device=device).fit, X),
        {name: partial(peer, module) for name, module in modules.items()},
        lambda model: model.explained_variance_.sum(dtype=np.float64),
        Work.of(X, min(X.shape) // 2),
        "the cost is the variance explained",
    )


def lda(X: Any, k: int, device: str) -> Race:
    y = _labels(X, k)
    return Race(
        partial(gpukmeans.LDA(shrinkage=None, device=device).fit, X, y),
        {"scikit-learn": lambda: partial(LinearDiscriminantAnalysis().fit, for_peers(X), y)},
        lambda model: model.explained_variance_ratio_[0],
        Work.of(X, min(X.shape) // 2),
        "the cost is the first axis's share",
    )


def silhouette(X: Any, k: int, device: str) -> Race:
    race = _separation("silhouette", X, k, device)
    return race._replace(work=Work.of(X, X.shape[0] // 2))


def calinski_harabasz(X: Any, k: int, device: str) -> Race:
    return _separation("calinski_harabasz", X, k, device)._replace(work=Work.of(X, 1))


def purity(X: Any, k: int, _: str) -> Race:
    def peer(y: np.ndarray, labels: np.ndarray) -> float:
        return contingency_matrix(y, labels).max(axis=0).sum() / len(y)

    return _agreement(metrics.purity, peer, X, k)


def accuracy(X: Any, k: int, _: str) -> Race:
    def peer(y: np.ndarray, labels: np.ndarray) -> float:
        table = contingency_matrix(y, labels)
        return table[linear_sum_assignment(table, maximize=True)].sum() / len(y)

    return _agreement(metrics.accuracy, peer, X, k)


def nmi(X: Any, k: int, _: str) -> Race:
    return _agreement(metrics.nmi, sklearn.metrics.normalized_mutual_info_score, X, k)


def ari(X: Any, k: int, _: str) -> Race:
    return _agreement(metrics.ari, sklearn.metrics.adjusted_rand_score, X, k)


def _separation(name: str, X: Any, k: int, device: str) -> Race:
    labels, peer = _labels(X, k), getattr(sklearn.metrics, f"{name}_score")
    ours = partial(getattr(metrics, name), X, labels, device=device)
    return Race(ours, {"scikit-learn": lambda: partial(peer, for_peers(X), labels)}, float)


def _agreement(ours: Any, peer: Any, X: Any, k: int) -> Race:
    both = _labels(X, k), _labels(X, k, seed=1)
    work = Work(sum(each.nbytes for each in both), 0)
    return Race(partial(ours, *both), {"scikit-learn": lambda: partial(peer, *both)}, float, work)


def _labels(X: Any, k: int, seed: int = 0) -> np.ndarray:
    rows = for_peers(X)
    return sklearn.metrics.pairwise_distances_argmin(rows, random_start(rows, k, seed))

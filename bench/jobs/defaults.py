"""Default against default: each library seeds and stops in its own way."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

import gpukmeans
from bench.data import for_peers
from bench.peers import ESTIMATORS, Fit, dense_float32
from bench.quality import cost
from bench.race import Problem, Race, Run

RESTARTS = "scikit-learn, 10 restarts"


def seeding(problem: Problem) -> Race:
    X, _, k, device = problem
    rows = for_peers(X)

    def scikit_learn() -> Run:
        return lambda: sklearn.cluster.kmeans_plusplus(rows, k, random_state=0)[0]

    def intelex() -> Run:
        import daal4py

        narrow, trials = dense_float32(rows), 2 + int(math.log(k))
        seeder = partial(daal4py.kmeans_init, k, "float", "plusPlusDense", nTrials=trials)
        return lambda: seeder().compute(narrow).centroids

    return Race(
        lambda: gpukmeans.kmeans_plusplus(X, k, random_state=0, device=device)[0],
        {"scikit-learn": scikit_learn, "intelex": intelex},
        lambda centers: {"cost": cost(X, centers)},
        skip_slow_peers=True,
    )


def default(problem: Problem) -> Race:
    """Only these peers seed by k-means++ and then converge."""
    peers = {name: partial(make, for_peers(problem.X)) for name, make in ESTIMATORS.items()}
    return _over_seeds(problem, gpukmeans.KMeans, peers)._replace(skip_slow_peers=True)


def minibatch(problem: Problem) -> Race:
    peers = {"scikit-learn": sklearn.cluster.MiniBatchKMeans}
    return _over_seeds(problem, gpukmeans.MiniBatchKMeans, peers)


def refine(problem: Problem) -> Race:
    peers = {RESTARTS: partial(sklearn.cluster.KMeans, n_init=10)}
    return _over_seeds(problem, partial(gpukmeans.KMeans, refine=True), peers)


def optimum(problem: Problem, best: float | None = None) -> Race:
    """How far 10 default fits end above the best known cost, or Lloyd's from the true means."""
    X, y, k, _ = problem
    if best is None:
        means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        best = cost(X, Fit.of(sklearn.cluster.KMeans(k, init=means, tol=0), X).centers)

    def breathing_kmeans(k: int, random_state: int) -> Any:
        from bkmeans import BKMeans

        return BKMeans(n_clusters=k, random_state=random_state)

    def excess(fits: list[Fit]) -> dict[str, float]:
        found = sorted(cost(X, fit.centers) / best - 1 for fit in fits)
        return {"excess of 9 seeds in 10": found[-2], "excess of the median": np.median(found)}

    peers = {RESTARTS: partial(sklearn.cluster.KMeans, n_init=10), "bkmeans": breathing_kmeans}
    return _over_seeds(problem, gpukmeans.KMeans, peers, n_seeds=10)._replace(quality=excess)


def _over_seeds(
    problem: Problem, ours: Callable, peers: Mapping[str, Callable], n_seeds: int = 3
) -> Race:
    """The time is that of all the fits together, and the cost is their median."""
    X, _, k, device = problem

    def fits(estimator: Callable, rows: Any) -> Run:
        models = [estimator(k, random_state=seed) for seed in range(n_seeds)]
        return lambda: [Fit.of(model, rows) for model in models]

    return Race(
        fits(partial(ours, device=device), X),
        {name: partial(fits, peer, for_peers(X)) for name, peer in peers.items()},
        lambda found: {
            "cost": np.median([cost(X, fit.centers) for fit in found]),
            "iterations": sum(fit.n_iter for fit in found),
        },
    )

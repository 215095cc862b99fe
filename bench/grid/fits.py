"""Races that fit centres."""

import math
import statistics
from functools import partial
from typing import Any

import numpy as np
import psutil
import sklearn.cluster
from scipy.sparse import issparse
from sklearn.preprocessing import normalize

import gpukmeans
from bench import peers
from bench.grid.data import for_peers
from bench.grid.limits import Work
from bench.grid.race import Race, Run, Unfit
from bench.peers import PEERS, Fit, random_start

ITERATIONS = 10
SEEDS = range(3)


def fit(X: Any, k: int, device: str, max_iter: int = ITERATIONS, tol: float = 0) -> Race:
    """Each peer gets our start, and as many iterations as we took."""
    rows = for_peers(X)
    start = random_start(rows, k)
    model = gpukmeans.KMeans(k, init=start, n_init=1, max_iter=max_iter, tol=tol, device=device)
    n_iter = model.fit(X).n_iter_

    def prepare(name: str) -> Run:
        _check_memory(name, rows, k)
        if not PEERS[name].dense_float32_only:
            return PEERS[name].prepare(rows, start, n_iter)
        narrow = (each.astype(np.float32, copy=False) for each in (rows, start))
        return PEERS[name].prepare(*narrow, n_iter)

    able = [name for name, peer in PEERS.items() if not (issparse(X) and peer.dense_float32_only)]
    return Race(
        partial(Fit.of, model, X),
        {name: partial(prepare, name) for name in able},
        lambda found: peers.cost(X, found.centers),
        Work.of(X, k, n_iter),
    )


def converge(X: Any, k: int, device: str) -> Race:
    return fit(X, k, device, max_iter=300, tol=1e-4)


def seeding(X: Any, k: int, device: str) -> Race:
    rows, trials = for_peers(X), 2 + int(math.log(k))

    def intelex() -> Run:
        import daal4py

        precision = "double" if rows.dtype == np.float64 else "float"
        seeder = partial(daal4py.kmeans_init, k, precision, "plusPlusDense", nTrials=trials)
        return lambda: seeder().compute(rows).centroids

    def scikit_learn() -> np.ndarray:
        return sklearn.cluster.kmeans_plusplus(rows, k, random_state=0)[0]

    return Race(
        lambda: gpukmeans.kmeans_plusplus(X, k, random_state=0, device=device)[0],
        {"scikit-learn": lambda: scikit_learn}
        | ({"intelex": intelex} if "intelex" in PEERS and not issparse(X) else {}),
        partial(peers.cost, X),
        Work.of(X, trials, k),
        "own seeds",
    )


def default(X: Any, k: int, device: str, **options: Any) -> Race:
    """Only these peers seed by k-means++ and then converge."""
    models = {
        name: partial(peers.estimator, PEERS[name].module, k, algorithm=algorithm, **options)
        for name, algorithm in [
            ("scikit-learn lloyd", "lloyd"),
            ("scikit-learn elkan", "elkan"),
            ("intelex", "lloyd"),
        ]
        if name in PEERS
    }
    return _own_seeds(X, k, partial(gpukmeans.KMeans, k, device=device, **options), models)


def restarts(X: Any, k: int, device: str) -> Race:
    """On small data our default makes 10 starts, and the peers' one. Here all make 10."""
    return default(X, k, device, n_init=10)


def minibatch(X: Any, k: int, device: str) -> Race:
    peer = {"scikit-learn": partial(sklearn.cluster.MiniBatchKMeans, k)}
    return _own_seeds(X, k, partial(gpukmeans.MiniBatchKMeans, k, device=device), peer)


def refine(X: Any, k: int, device: str) -> Race:
    peer = {"scikit-learn, 10 restarts": partial(sklearn.cluster.KMeans, k, n_init=10)}
    return _own_seeds(X, k, partial(gpukmeans.KMeans, k, refine=True, device=device), peer)


def cosine(X: Any, k: int, device: str) -> Race:
    rows = normalize(for_peers(X))
    start = random_start(rows, k)
    model = gpukmeans.KMeans(
        k, init=start, max_iter=ITERATIONS, tol=0, metric="cosine", device=device
    )
    n_iter = model.fit(rows).n_iter_
    return fit(rows, k, device, n_iter)._replace(
        ours=partial(Fit.of, model, rows),
        cost=lambda found: peers.cost(rows, found.centers, "cosine"),
        note="peers run plain k-means on the same rows of length 1",
    )


def kmedians(X: Any, k: int, device: str) -> Race:
    start = random_start(X, k)
    model = gpukmeans.KMedians(k, init=start, max_iter=ITERATIONS, tol=0, device=device)
    n_iter = model.fit(X).n_iter_
    return Race(
        partial(Fit.of, model, X),
        {"NumPy and SciPy": lambda: partial(peers.plain_kmedians, X, start, n_iter)},
        lambda found: peers.cost(X, found.centers, "manhattan"),
        Work.of(X, k, n_iter),
    )


def _own_seeds(X: Any, k: int, ours: Any, models: dict[str, Any]) -> Race:
    rows = for_peers(X)

    def fits(model: Any, rows: Any) -> list[Fit]:
        return [Fit.of(model(random_state=seed), rows) for seed in SEEDS]

    def prepare(name: str) -> Run:
        _check_memory(name, rows, k)
        return partial(fits, models[name], rows)

    return Race(
        partial(fits, ours, X),
        {name: partial(prepare, name) for name in models},
        lambda found: statistics.median(peers.cost(X, each.centers) for each in found),
        note=f"own seeds and stopping rules; {len(SEEDS)} fits in all",
    )


def _check_memory(name: str, rows: Any, k: int) -> None:
    bounds = rows.shape[0] * k * rows.dtype.itemsize
    if "elkan" in name and bounds > psutil.virtual_memory().available / 4:
        raise Unfit(f"its bounds would take {bounds / 1e9:.0f} GB")

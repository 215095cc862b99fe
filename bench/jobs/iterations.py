"""Equal work: each peer gets our start, and as many iterations as we took."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sklearn.preprocessing import normalize

from bench.data import for_peers, random_start
from bench.peers import LLOYD, Fit, plain_kmedians
from bench.quality import cost
from bench.race import Problem, Race
from gpukmeans import KMeans, KMedians

_TEN_ITERATIONS = {"max_iter": 10, "tol": 0}


def fit(problem: Problem) -> Race:
    return _race(problem, KMeans(**_TEN_ITERATIONS), for_peers(problem.X), LLOYD)


def converge(problem: Problem) -> Race:
    return _race(problem, KMeans(), for_peers(problem.X), LLOYD)


def cosine(problem: Problem) -> Race:
    """The peers have no spherical k-means, so they run the plain one on rows of length 1."""
    rows = normalize(for_peers(problem.X))
    return _race(problem._replace(X=rows), KMeans(metric="cosine", **_TEN_ITERATIONS), rows, LLOYD)


def kmedians(problem: Problem) -> Race:
    peers = {"NumPy and SciPy": lambda *arguments: partial(plain_kmedians, *arguments)}
    return _race(problem, KMedians(**_TEN_ITERATIONS), problem.X, peers)


def _race(problem: Problem, model: Any, rows: Any, peers: Mapping[str, Callable]) -> Race:
    """``rows`` are the problem's, as the peers take them."""
    X, _, k, device = problem
    start = random_start(rows, k)
    n_iter = model.set_params(n_clusters=k, init=start, n_init=1, device=device).fit(X).n_iter_
    return Race(
        partial(Fit.of, model, X),
        {name: partial(peer, rows, start, n_iter) for name, peer in peers.items()},
        lambda fit: {"cost": cost(X, fit.centers, model.metric_), "iterations": fit.n_iter},
        skip_slow_peers=len(peers) > 1,
    )

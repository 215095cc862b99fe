"""Many fits in one call."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

from bench.quality import cost
from bench.race import Problem, Race, Run
from gpukmeans import KMeans, fit_many

_ROWS_IN_A_PROBLEM, _COLUMNS_IN_A_CODEBOOK, _ITERATIONS = 256, 8, 25


def many_plain(problem: Problem) -> Race:
    return _small_problems(problem, refine=False)


def many_refined(problem: Problem) -> Race:
    return _small_problems(problem, refine="auto")


def codebooks(problem: Problem) -> Race:
    """From random rows, as faiss starts."""
    return _codebooks(problem, init="random")


def codebooks_default(problem: Problem) -> Race:
    return _codebooks(problem, init="auto")


def _small_problems(problem: Problem, refine: bool | str) -> Race:
    X, _, k, device = problem
    tables = X.reshape(-1, _ROWS_IN_A_PROBLEM, X.shape[1])
    model = KMeans(k, n_init=1, refine=refine, random_state=0, device=device)

    def loop() -> list[np.ndarray]:
        peer = partial(sklearn.cluster.KMeans, k, n_init=1, random_state=0)
        return [peer().fit(table).cluster_centers_ for table in tables]

    return _race(model, tables, {"scikit-learn loop": lambda: loop})


def _codebooks(problem: Problem, init: str) -> Race:
    X, _, k, device = problem
    tables = X.reshape(len(X), -1, _COLUMNS_IN_A_CODEBOOK).swapaxes(0, 1)
    model = KMeans(k, init=init, max_iter=_ITERATIONS, random_state=0, device=device)

    def faiss_quantizer() -> Run:
        import faiss

        def train() -> np.ndarray:
            quantizer = faiss.ProductQuantizer(X.shape[1], len(tables), k.bit_length() - 1)
            quantizer.train(X)
            return faiss.vector_to_array(quantizer.centroids).reshape(len(tables), k, -1)

        return train

    return _race(model, tables, {"faiss": faiss_quantizer})


def _race(model: KMeans, tables: np.ndarray, peers: dict[str, Any]) -> Race:
    return Race(
        lambda: [each.cluster_centers_ for each in fit_many(model, tables)],
        peers,
        lambda found: {"cost": sum(map(cost, tables, found))},
        share_peers=True,
    )

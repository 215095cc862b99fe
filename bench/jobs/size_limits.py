"""Fits with limits on each cluster's size.

k-means-constrained brings OR-Tools, which pins versions, so it gets an environment of its own. Name
that one's Python in CONSTRAINED_PYTHON.
"""

import os
import pickle
import subprocess
from typing import Any

import numpy as np

from bench.measure import Timed
from bench.quality import cost_of_labels
from bench.race import Problem, Race, Run, Skip
from gpukmeans import KMeans

_ITERATIONS = 20
_MOST_ROWS_FOR_RESTARTS = 10_000
"""On more, the peer makes one start. Its default of 10 would take many minutes."""
_PEER = """
import pickle, sys, time
import numpy as np
from k_means_constrained import KMeansConstrained
rows, k, params = pickle.load(sys.stdin.buffer)
X, began = np.array(rows), time.perf_counter()
labels = KMeansConstrained(k, random_state=0, **params).fit_predict(X)
pickle.dump((time.perf_counter() - began, labels.tolist()), sys.stdout.buffer)
"""


def equal_sizes(problem: Problem) -> Race:
    return _against_the_peer(problem, 0.0)


def sizes_within_a_tenth(problem: Problem) -> Race:
    return _against_the_peer(problem, 0.1)


def equal_against_free(problem: Problem) -> Race:
    """Both seed as they do by default, and then take as many iterations."""
    X, _, k, device = problem

    def fit(**limits: Any) -> Run:
        model = KMeans(k, max_iter=_ITERATIONS, tol=0, random_state=0, device=device, **limits)
        return lambda: model.fit(X)

    return Race(
        fit(**_limits(len(X), k, 0.0)),
        {"a free fit": fit},
        lambda model: {"cost": model.inertia_, "iterations": model.n_iter_},
    )


def _against_the_peer(problem: Problem, slack: float) -> Race:
    X, _, k, device = problem
    limits = _limits(len(X), k, slack)

    def constrained() -> Run:
        if not (python := os.environ.get("CONSTRAINED_PYTHON")):
            raise Skip("CONSTRAINED_PYTHON is not set")
        # Lists, since the two may have different versions of NumPy.
        starts = {"n_init": 1} if len(X) > _MOST_ROWS_FOR_RESTARTS else {}
        asked = pickle.dumps((X.tolist(), k, limits | starts))
        command = [python, "-I", "-c", _PEER]
        return lambda: Timed(*pickle.loads(subprocess.check_output(command, input=asked)))

    return Race(
        lambda: KMeans(k, random_state=0, device=device, **limits).fit_predict(X),
        {"k-means-constrained": constrained},
        lambda labels: {"cost": cost_of_labels(X, np.asarray(labels))},
    )


def _limits(n_rows: int, k: int, slack: float) -> dict[str, int]:
    spare = round(slack * n_rows / k)
    return {"size_min": n_rows // k - spare, "size_max": -(-n_rows // k) + spare}

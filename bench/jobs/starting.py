"""Whole scripts on a fresh install, where no kernel has been compiled."""

import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.measure import run_python
from bench.race import Problem, Race

_FITS = """
import numpy as np
from {library} import KMeans
X = np.load("X.npy")
print(np.mean([KMeans({k}, random_state=seed).fit(X).inertia_ for seed in range({count})]))
"""


def first_fit(problem: Problem) -> Race:
    peer = partial(_script, problem, "sklearn.cluster", 1)
    return _race(problem, 1, {"scikit-learn script": peer})


def first_fits(problem: Problem) -> Race:
    """2,000 fits in one process, against the two policies that it chooses between."""
    policies = {"never compiling": "plain", "compiling at once": "tuned"}
    ours = partial(_script, problem, "gpukmeans", 2000)
    return _race(problem, 2000, {name: partial(ours, mode) for name, mode in policies.items()})


def _race(problem: Problem, count: int, peers: dict[str, Callable]) -> Race:
    return Race(
        _script(problem, "gpukmeans", count),
        peers,
        lambda cost: {"cost": cost},
        warm_up=partial(np.save, "X.npy", problem.X),
    )


def _script(problem: Problem, library: str, count: int, mode: str = "") -> Callable[[], float]:
    script = _FITS.format(library=library, k=problem.k, count=count)

    def run() -> float:
        with tempfile.TemporaryDirectory() as empty:
            return float(run_python("-c", script, NUMBA_CACHE_DIR=empty, GPUKMEANS_CPU=mode).output)

    return run

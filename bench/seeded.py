"""Estimators that seed themselves, and so are compared over several seeds."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.measure import timed
from bench.peers import Fit, cost


class Runs(NamedTuple):
    median_seconds: float
    costs: np.ndarray


def over_seeds(model: Callable[..., Any], X: np.ndarray, n_seeds: int) -> Runs:
    model(random_state=0).fit(X)  # Compilation, imports and thread pools are not part of a fit.
    fits = [timed(partial(Fit.of, model(random_state=seed), X)) for seed in range(n_seeds)]
    costs = np.array([cost(X, fit.result.centers) for fit in fits])
    return Runs(float(np.median([fit.seconds for fit in fits])), costs)

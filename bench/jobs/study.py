"""The digit study's comparison of implementations, for docs/studies.md."""

import shutil
from collections.abc import Callable
from functools import partial

import numpy as np
import sklearn.cluster

from bench import loops
from bench.data import for_peers, random_start
from bench.measure import Timed, timed
from bench.peers import Fit
from bench.race import Problem, Race, Run, Skip
from gpukmeans import KMeans, metrics

_STARTS = 3


def implementations(problem: Problem) -> Race:
    """All start from the same rows, and go on until the centres stand still. Figures are means."""
    X, y, k, device = problem
    starts = [random_start(for_peers(X), k, seed) for seed in range(_STARTS)]

    def library(estimator: Callable, rows: np.ndarray, start: np.ndarray) -> Timed:
        model = estimator(k, init=start, n_init=1, max_iter=1000, tol=0)
        seconds, fit = timed(partial(Fit.of, model, rows))
        return Timed(seconds, (fit.labels, fit.n_iter))

    def from_each_start(fit: Callable[[np.ndarray], Timed]) -> Run:
        def run() -> Timed:
            seconds, answers = zip(*map(fit, starts), strict=True)
            return Timed(float(np.mean(seconds)), answers)

        return run

    def octave() -> Run:
        if not shutil.which("octave-cli"):
            raise Skip("GNU Octave is not installed")
        return from_each_start(partial(loops.in_octave, X))

    ours = from_each_start(partial(library, partial(KMeans, device=device), X))
    our_labels = [labels for labels, _ in ours().result]

    def quality(answers: list[tuple[np.ndarray, int]]) -> dict[str, float]:
        labels, n_iters = zip(*answers, strict=True)
        return {
            "purity": np.mean([metrics.purity(y, each) for each in labels]),
            "iterations": np.mean(n_iters),
            "same labels": np.mean(list(map(np.array_equal, labels, our_labels))),
        }

    scikit_learn = partial(library, sklearn.cluster.KMeans, for_peers(X))
    peers = {
        "scikit-learn": partial(from_each_start, scikit_learn),
        "Python loops": partial(from_each_start, partial(loops.in_python, X)),
        "Octave loops": octave,
    }
    return Race(ours, peers, quality)

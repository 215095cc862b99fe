"""Purity and time against n, for plain loops in Python and Octave, scikit-learn and gpukmeans.

All start from the same rows and go on until the centres stand still. The loops are slow, so the
sizes stop at 3,000 unless -n says otherwise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster

import gpukmeans
from bench import loops
from bench.measure import Timed, print_table, timed
from bench.settings import Settings
from gpukmeans import datasets, metrics
from gpukmeans.demos.digits import SETTINGS, SIZES

K = 10
OURS = "gpukmeans"

Implementation = Callable[[np.ndarray, np.ndarray], loops.Outcome]


def run(settings: Settings) -> None:
    X, y = datasets.load_mnist(settings.n_samples or 3000)
    contenders: dict[str, Implementation] = {
        OURS: partial(_library, partial(gpukmeans.KMeans, device=settings.device), np.uint8),
        "scikit-learn": partial(_library, sklearn.cluster.KMeans, np.float32),
    }
    for warm_up in contenders.values():
        for rows_taken in (X[: SIZES[0]], X):  # Small and large jobs load different kernels.
            warm_up(rows_taken, X[:K])
    contenders["Python loops"] = loops.in_python
    if loops.OCTAVE:
        contenders["Octave loops"] = loops.in_octave
    else:
        print("Octave is left out. To time it too, install GNU Octave (Debian's octave).")

    rows = []
    for n in [*(size for size in SIZES if size < len(X)), len(X)]:
        rngs = map(np.random.default_rng, range(settings.n_starts))
        starts = [X[rng.choice(n, K, replace=False)] for rng in rngs]
        outcomes = {name: [fit(X[:n], each) for each in starts] for name, fit in contenders.items()}
        rows += [_row(name, own, outcomes[OURS], y[:n]) for name, own in outcomes.items()]
    print_table(f"The first n images of MNIST, k={K}: means of {settings.n_starts} starts", rows)


def _library(kind: Any, dtype: type, X: np.ndarray, start: np.ndarray) -> loops.Outcome:
    model = kind(K, n_init=1, **SETTINGS | {"init": start.astype(np.float32)})
    seconds, _ = timed(partial(model.fit, X.astype(dtype)))
    return Timed(seconds, (model.labels_, model.n_iter_))


def _row(
    name: str, own: list[loops.Outcome], ours: list[loops.Outcome], y: np.ndarray
) -> dict[str, object]:
    seconds, our_seconds = (np.mean([each.seconds for each in runs]) for runs in (own, ours))
    same = sum(np.array_equal(a.result[0], b.result[0]) for a, b in zip(own, ours, strict=True))
    return {
        "n": f"{len(y):,}",
        "Implementation": name,
        "Purity": f"{np.mean([metrics.purity(y, each.result[0]) for each in own]):.2%}",
        "Iterations": f"{np.mean([each.result[1] for each in own]):.1f}",
        "Seconds": f"{seconds:.4f}",
        "Ratio": f"{seconds / our_seconds:,.1f}",
        "Our labels": f"{same} of {len(own)}",
    }

"""``refine=True`` beside 10 restarts of scikit-learn, and Fritzke's breathing k-means (bkmeans).

Costs are set against the lowest that any run found, or that Lloyd finds from the true means.
"""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sklearn.cluster
from sklearn.datasets import make_blobs

from bench.measure import print_table
from bench.peers import OURS, Fit, cost
from bench.seeded import over_seeds
from bench.settings import Settings
from gpukmeans import KMeans

CLOSE = 1e-3

Problem = tuple[str, np.ndarray, np.ndarray | None, int]


def run(settings: Settings) -> None:
    models = {
        OURS: partial(KMeans, refine=True, device=settings.device),
        "scikit-learn, 10 restarts": partial(sklearn.cluster.KMeans, n_init=10),
    }
    if find_spec("bkmeans"):
        from bkmeans import BKMeans

        models["bkmeans"] = BKMeans
    else:
        print('bkmeans is left out. To time it too: pip install ".[bench]"', file=sys.stderr)

    rows, first = [], slice(settings.n_samples)
    for name, whole, y, k in (*_generated(), *_stored(settings.sets_folder)):
        X = whole[first].astype(np.float64)
        runs = {
            library: over_seeds(partial(model, n_clusters=k), X, settings.n_starts)
            for library, model in models.items()
        }
        lowest = min(each.costs.min() for each in runs.values())
        if y is not None and len(np.unique(y[first])) == k:
            lowest = min(lowest, _from_true_means(X, y[first]))
        rows += [
            {
                "Data": f"{name}, {len(X):,} x {X.shape[1]}, k={k}",
                "Library": library,
                "Seconds": f"{seconds:.3f}",
                "Ratio": f"{seconds / runs[OURS].median_seconds:.1f}",
                "Cost": f"{np.median(costs):.7g}",
                "Above the lowest": f"{np.median(costs) / lowest - 1:.2%}",
                f"Within {CLOSE:.1%}": f"{(costs <= lowest * (1 + CLOSE)).sum()} of {len(costs)}",
            }
            for library, (seconds, costs) in runs.items()
        ]
    print_table(f"Refinement: medians of {settings.n_starts} seeds, on {settings.device}", rows)


def _from_true_means(X: np.ndarray, y: np.ndarray) -> float:
    means = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
    return cost(X, Fit.of(sklearn.cluster.KMeans(len(means), init=means, tol=0), X).centers)


def _generated() -> Iterator[Problem]:
    blobs = partial(make_blobs, random_state=0)
    yield "A grid of blobs", *blobs(50_000, centers=4.5 * np.mgrid[:10, :10].reshape(2, -1).T), 100
    yield "Scattered blobs", *blobs(7_500, centers=50, center_box=(-40, 40)), 50
    yield "Uneven blobs", *blobs([2000] * 3 + [100] * 17, 8, cluster_std=2), 20
    yield "Uniform noise", np.random.default_rng(0).random((10_000, 2)), None, 64


def _stored(folder: Path | None) -> Iterator[Problem]:
    for path in sorted(folder.glob("*.npz")) if folder else []:
        with np.load(path) as arrays:
            if "X" not in arrays or not {"k", "y"} & set(arrays):
                print(f"{path.name} is left out: it needs X, and k or y.", file=sys.stderr)
                continue
            y = arrays["y"].ravel() if "y" in arrays else None
            k = int(arrays["k"].item()) if "k" in arrays else len(np.unique(y))
            yield path.stem, arrays["X"], y, k

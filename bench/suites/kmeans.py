"""A k-means fit beside scikit-learn's and faiss's, from the same centres.

gpukmeans and scikit-learn stop by the same rule. faiss has no tolerance, so it is given as many
iterations as gpukmeans took. The peers get float32, converted before the clock starts.
"""

from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import sklearn.cluster
from scipy.spatial.distance import cdist

import gpukmeans
from bench.measure import Timed, print_table, ratio_range, timed
from bench.settings import Settings

K = 10
STOPPING_RULE: dict[str, Any] = {"tol": 1e-4, "max_iter": 300}
OURS = "gpukmeans"


class Fit(NamedTuple):
    centers: np.ndarray
    n_iter: int
    algorithm: str = ""


def run(settings: Settings) -> None:
    if not find_spec("faiss"):
        print('faiss is left out. To time it too: pip install ".[bench]"')
    summary = []
    for name, pixels in settings.image_sets():
        for X in (pixels, pixels / np.float32(255)):
            case = f"{name}, {X.dtype}"
            summary.append({"Data": case, **_compare(case, X, settings)})
    print_table("Times faster than each peer: the median over the starts, and the range", summary)


def _compare(case: str, X: np.ndarray, settings: Settings) -> dict[str, str]:
    X32 = X.astype(np.float32, copy=False)
    # Compilation, imports and thread pools are not part of a fit.
    _race(X[:2000], X32[:2000], X32[:K], settings.device)

    rows = []
    ratios: dict[str, list[float]] = {}
    for seed in range(settings.n_starts):
        start = X32[np.random.default_rng(seed).choice(len(X), K, replace=False)]
        fits = _race(X, X32, start, settings.device)
        for library, (seconds, fit) in fits.items():
            ratio = seconds / fits[OURS].seconds
            ratios.setdefault(library, []).append(ratio)
            rows.append(
                {
                    "Start": seed,
                    "Library": f"{library} {fit.algorithm}".strip(),
                    "Seconds": f"{seconds:.3f}",
                    "Ratio": f"{ratio:.1f}",
                    "Iterations": fit.n_iter,
                    "Inertia in float64": f"{_inertia(X, fit.centers):.10g}",
                }
            )
    print_table(f"{case}, {len(X):,} x {X.shape[1]}, k={K}, on {settings.device}", rows)
    return {library: ratio_range(ratios[library]) for library in ratios if library != OURS}


def _race(X: np.ndarray, X32: np.ndarray, start: np.ndarray, device: str) -> dict[str, Timed[Fit]]:
    fits = {OURS: timed(partial(_ours, X, start, device))}
    both = [timed(partial(_sklearn, X32, start, algorithm)) for algorithm in ("lloyd", "elkan")]
    fits["scikit-learn"] = min(both, key=lambda fit: fit.seconds)
    if find_spec("faiss"):
        fits["faiss"] = timed(partial(_faiss, X32, start, fits[OURS].result.n_iter))
    return fits


def _ours(X: np.ndarray, start: np.ndarray, device: str) -> Fit:
    model = gpukmeans.KMeans(K, init=start, n_init=1, device=device, **STOPPING_RULE).fit(X)
    return Fit(model.cluster_centers_, model.n_iter_)


def _sklearn(X: np.ndarray, start: np.ndarray, algorithm: str) -> Fit:
    model = sklearn.cluster.KMeans(K, init=start, n_init=1, algorithm=algorithm, **STOPPING_RULE)
    model.fit(X)
    return Fit(model.cluster_centers_, model.n_iter_, algorithm)


def _faiss(X: np.ndarray, start: np.ndarray, n_iter: int) -> Fit:
    import faiss

    # By default it would keep only 256 rows for each centre.
    model: Any = faiss.Kmeans(X.shape[1], K, niter=n_iter, max_points_per_centroid=len(X))
    model.train(X, init_centroids=start)
    return Fit(model.centroids, len(model.obj))


def _inertia(X: np.ndarray, centers: np.ndarray) -> float:
    """One measure for all, since each library rounds its own figure differently."""
    blocks = np.array_split(X, 1 + len(X) // 4096)
    return sum(cdist(block, centers, "sqeuclidean").min(axis=1).sum() for block in blocks)

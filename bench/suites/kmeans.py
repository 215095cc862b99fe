"""A k-means fit beside scikit-learn's and faiss's, from the same centres.

gpukmeans and scikit-learn stop by the same rule. faiss has no tolerance, so it is given as many
iterations as gpukmeans took. The peers get float32, converted before the clock starts.
"""

from functools import partial

import numpy as np

import gpukmeans
from bench.measure import Timed, print_table, ratio_range, timed
from bench.peers import OURS, PEERS, Fit, cost, like_sklearn, random_start
from bench.settings import Settings

K = 10
TOL = 1e-4
MAX_ITER = 300


def run(settings: Settings) -> None:
    if "faiss" not in PEERS:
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
        start = random_start(X32, K, seed)
        fits = _race(X, X32, start, settings.device)
        for library, (seconds, fit) in fits.items():
            ratio = seconds / fits[OURS].seconds
            ratios.setdefault(library, []).append(ratio)
            rows.append(
                {
                    "Start": seed,
                    "Library": library,
                    "Seconds": f"{seconds:.3f}",
                    "Ratio": f"{ratio:.1f}",
                    "Iterations": fit.n_iter,
                    "Inertia in float64": f"{cost(X, fit.centers):.10g}",
                }
            )
    print_table(f"{case}, {len(X):,} x {X.shape[1]}, k={K}, on {settings.device}", rows)
    return {library: ratio_range(ratios[library]) for library in ratios if library != OURS}


def _race(X: np.ndarray, X32: np.ndarray, start: np.ndarray, device: str) -> dict[str, Timed[Fit]]:
    model = gpukmeans.KMeans(K, init=start, n_init=1, max_iter=MAX_ITER, tol=TOL, device=device)
    fits = {OURS: timed(partial(Fit.of, model, X))}
    for algorithm in ("lloyd", "elkan"):
        fit = like_sklearn("sklearn", algorithm, X32, start, MAX_ITER, TOL)
        fits[f"scikit-learn {algorithm}"] = timed(fit)
    if "faiss" in PEERS:
        fits["faiss"] = timed(PEERS["faiss"].prepare(X32, start, fits[OURS].result.n_iter))
    return fits

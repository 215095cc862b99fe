"""PCA, LDA and the silhouette beside scikit-learn's default solvers, on the same uint8 rows."""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn.metrics
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gpukmeans
from bench.measure import print_table, ratio_range, timed
from bench.settings import Settings

COMPONENTS = 50
SILHOUETTE_ROWS = 10_000


def run(settings: Settings) -> None:
    X, y = gpukmeans.datasets.load_mnist(settings.n_samples)
    device, few = settings.device, slice(SILHOUETTE_ROWS)
    flat = gpukmeans.PCA(2, device=device).fit_transform(X[few])  # It also pays for the imports.

    def silhouettes(rows: np.ndarray) -> dict[str, str]:
        return _race(
            f"Silhouette, {len(rows):,} x {rows.shape[1]}",
            lambda: gpukmeans.metrics.silhouette(rows, y[few], device=device),
            lambda: sklearn.metrics.silhouette_score(rows, y[few]),
            lambda ours, theirs: abs(ours - theirs),
            settings,
        )

    rows = [
        _race(
            f"PCA, {COMPONENTS} components",
            lambda: gpukmeans.PCA(COMPONENTS, device=device).fit(X).components_.T,
            lambda: PCA(COMPONENTS).fit(X).components_.T,
            _widest_angle,
            settings,
        ),
        _race(
            "LDA, no shrinkage",
            lambda: gpukmeans.LDA(shrinkage=None, device=device).fit(X, y).scalings_,
            lambda: LinearDiscriminantAnalysis().fit(X, y).scalings_,
            _widest_angle,
            settings,
        ),
        silhouettes(X[few]),
        silhouettes(flat),
    ]
    title = (
        f"MNIST, {len(X):,} rows, on {device}. Subspaces differ by their widest angle, in radians"
    )
    print_table(title, rows)


def _race(
    job: str,
    ours: Callable[[], Any],
    theirs: Callable[[], Any],
    difference: Callable[[Any, Any], float],
    settings: Settings,
) -> dict[str, str]:
    runs = [(timed(ours), timed(theirs)) for _ in range(settings.n_starts)]
    return {
        "Job": job,
        "gpukmeans": f"{statistics.median(a.seconds for a, _ in runs):.3f} s",
        "scikit-learn": f"{statistics.median(b.seconds for _, b in runs):.3f} s",
        "Times faster": ratio_range([b.seconds / a.seconds for a, b in runs]),
        "Difference": f"{max(difference(a.result, b.result) for a, b in runs):.1e}",
    }


def _widest_angle(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(subspace_angles(ours, theirs).max())

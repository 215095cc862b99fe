"""Mini-batches beside scikit-learn's, each with its defaults. It gets float32, ready converted."""

from functools import partial

import numpy as np
import sklearn.cluster
from sklearn.datasets import make_blobs

from bench.measure import print_table
from bench.seeded import over_seeds
from bench.settings import Settings
from gpukmeans import MiniBatchKMeans

KS = (10, 100)
BLOB_ROWS = 1_000_000


def run(settings: Settings) -> None:
    blobs = make_blobs(settings.n_samples or BLOB_ROWS, 16, centers=100, random_state=0)[0]
    sets = [*settings.image_sets(), ("100 blobs", blobs.astype(np.float32))]
    rows = [_compare(name, X, k, settings) for name, X in sets for k in KS]
    print_table(f"Mini-batches: medians of {settings.n_starts} seeds, on {settings.device}", rows)


def _compare(name: str, X: np.ndarray, k: int, settings: Settings) -> dict[str, object]:
    ours = over_seeds(partial(MiniBatchKMeans, k, device=settings.device), X, settings.n_starts)
    peer = partial(sklearn.cluster.MiniBatchKMeans, k)
    theirs = over_seeds(peer, X.astype(np.float32), settings.n_starts)
    return {
        "Data": f"{name}, {len(X):,} x {X.shape[1]}",
        "k": k,
        "gpukmeans": f"{ours.median_seconds:.3f} s",
        "scikit-learn": f"{theirs.median_seconds:.3f} s",
        "Times faster": f"{theirs.median_seconds / ours.median_seconds:.1f}x",
        "Its cost": f"{np.median(theirs.costs):.6g}",
        "Our cost": f"{np.median(ours.costs) / np.median(theirs.costs) - 1:+.2%}",
    }

"""``choose_k`` beside a scikit-learn loop that takes the same scores from a sample of one size."""

from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from bench.measure import print_table, timed
from bench.settings import Settings
from gpukmeans.workflows.choosing import SAMPLE_SIZE, choose_k

KS = range(2, 16)


def run(settings: Settings) -> None:
    rows = []
    for name, X in settings.image_sets():
        choose_k(X, [2], device=settings.device)  # It loads the kernels.
        ours = timed(partial(choose_k, X, KS, device=settings.device))
        theirs = timed(partial(_loop, X))
        inertias, silhouettes, _ = theirs.result.T
        rows.append(
            {
                "Data": f"{name}, {len(X):,} rows",
                "gpukmeans": f"{ours.seconds:.1f} s",
                "scikit-learn": f"{theirs.seconds:.1f} s",
                "Times faster": f"{theirs.seconds / ours.seconds:.1f}x",
                "Best k": f"{ours.result.best} and {KS[silhouettes.argmax()]}",
                "Our inertia": f"{(ours.result.inertia / inertias).mean() - 1:+.2%}",
            }
        )
    title = f"k from {KS[0]} to {KS[-1]}, silhouettes of {SAMPLE_SIZE:,} rows, on {settings.device}"
    print_table(title, rows)


def _loop(X: np.ndarray) -> np.ndarray:
    rows, scores = X.astype(np.float32), []  # scikit-learn's fastest dtype.
    for k in KS:
        model = KMeans(k, random_state=0).fit(rows)
        silhouette = silhouette_score(rows, model.labels_, sample_size=SAMPLE_SIZE, random_state=0)
        scores.append((model.inertia_, silhouette, calinski_harabasz_score(rows, model.labels_)))
    return np.array(scores)

"""Sparse and cosine fits beside scikit-learn's k-means on the same rows of length 1.

scikit-learn has no spherical k-means, so under cosine the two take different paths, as they do
from their own seeds. Read each ratio beside the iterations.
"""

from functools import partial
from typing import Any

import numpy as np
import sklearn.cluster
from scipy.sparse import csr_array, issparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import gpukmeans
from bench.measure import print_table, ratio_range, timed
from bench.settings import Settings

# Documents, words and clusters.
CASES = [
    (1_000, 10_000, 10),
    (1_000, 1_000_000, 8),
    (5_000, 50_000, 100),
    (20_000, 50_000, 2),
    (20_000, 50_000, 20),
    (100_000, 200_000, 20),
]
_TOPICS = 30
_TOPICAL_SHARE = 0.3
_IMAGE_CLUSTERS = 10


def run(settings: Settings) -> None:
    rows = []
    for n_rows, n_words, k in CASES:
        X = documents(max(k, min(n_rows, settings.n_samples or n_rows)), n_words)
        for dtype in (np.float32, np.float64):
            rows += _compare("TF-IDF", X.astype(dtype), k, ["euclidean", "cosine"], settings)
    for name, pixels in settings.image_sets():
        X = normalize(pixels.astype(np.float32))
        rows += _compare(name, X, _IMAGE_CLUSTERS, ["cosine"], settings)
    print_table(f"Times faster than scikit-learn on rows of length 1, on {settings.device}", rows)


def documents(n_rows: int, n_words: int) -> csr_array:
    """TF-IDF of about 100 words a row, by Zipf's law. Each topic ranks the words its own way."""
    rng = np.random.default_rng(0)
    owners = np.arange(n_rows).repeat(rng.lognormal(4.6, 0.6, n_rows).astype(int) + 1)
    ranks = (10 * (1 + n_words / 10) ** rng.random(len(owners)) - 10).astype(int)
    shifts = rng.choice(rng.integers(n_words, size=_TOPICS), n_rows)[owners]
    ranks += shifts * (rng.random(len(owners)) < _TOPICAL_SHARE)
    words = rng.permutation(n_words)[ranks % n_words]
    cells = owners.astype(np.int32), words.astype(np.int32)  # scikit-learn takes no other type.
    counts = csr_array((np.ones(len(words)), cells), (n_rows, n_words))
    return csr_array(TfidfTransformer().fit_transform(counts))


def _compare(
    name: str, X: Any, k: int, metrics: list[str], settings: Settings
) -> list[dict[str, object]]:
    ours = partial(gpukmeans.KMeans, k, device=settings.device)
    # Compilation, imports and thread pools are not part of a fit.
    for model in (sklearn.cluster.KMeans(k), *(ours(metric=metric) for metric in metrics)):
        model.set_params(max_iter=2).fit(X)

    rows: list[dict[str, object]] = []
    for start in ("same", "default"):
        seeds = range(settings.n_starts)
        options = [_given(X, k, s) if start == "same" else {"random_state": s} for s in seeds]
        theirs = [timed(partial(_iterations, sklearn.cluster.KMeans(k, **o), X)) for o in options]
        for metric in metrics:
            fits = [timed(partial(_iterations, ours(metric=metric, **o), X)) for o in options]
            ratios = [peer.seconds / fit.seconds for peer, fit in zip(theirs, fits, strict=True)]
            rows.append(
                {
                    "Data": f"{name}, {X.shape[0]:,} x {X.shape[1]:,}, {X.dtype}",
                    "k": k,
                    "Start": start,
                    "Metric": metric,
                    "Seconds": f"{np.median([fit.seconds for fit in fits]):.3f}",
                    "Ratio": ratio_range(ratios),
                    "Iterations": sum(fit.result for fit in fits),
                    "scikit-learn's": sum(peer.result for peer in theirs),
                }
            )
    return rows


def _given(X: Any, k: int, seed: int) -> dict[str, Any]:
    rows = X[np.random.default_rng(seed).choice(X.shape[0], k, replace=False)]
    return {"init": rows.toarray() if issparse(rows) else rows, "n_init": 1}


def _iterations(model: Any, X: Any) -> int:
    return model.fit(X).n_iter_

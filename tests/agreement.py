"""Holding two backends to the same bits."""

import functools

import numpy as np

from gpukmeans import KMeans, KMedians
from gpukmeans.core.arrays import to_host

MODELS = {
    "k-means": KMeans,
    "cosine": functools.partial(KMeans, metric="cosine"),
    "manhattan": functools.partial(KMeans, metric="manhattan"),
    "k-medians": KMedians,
    "euclidean k-medians": functools.partial(KMedians, metric="euclidean"),
    "k-means||": functools.partial(KMeans, init="k-means||"),
    "hierarchical": functools.partial(KMeans, init="hierarchical"),
    "refined": functools.partial(KMeans, refine=True),
}
FITTED = "labels_", "cluster_centers_", "cluster_sizes_", "cluster_inertia_", "inertia_", "n_iter_"


def same(found, expected, what: str) -> None:
    found, expected = np.asarray(to_host(found)), np.asarray(to_host(expected))
    assert found.shape == expected.shape, f"{what}: shape {found.shape}, not {expected.shape}"
    wrong = np.count_nonzero(found != expected)
    assert not wrong, f"{what}: {wrong} of {found.size} values differ"


def same_fit(found, expected) -> None:
    for name in FITTED:
        same(getattr(found, name), getattr(expected, name), name)


def uneven_weights(n: int) -> np.ndarray:
    rng = np.random.default_rng(n)
    return rng.exponential(size=n) ** 8 * (np.arange(n) % 10 != 3)

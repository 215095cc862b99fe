"""Compiling the usual kernels ahead of time, by running a small job for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpukmeans import metrics, progress
from gpukmeans.backends.deferral import one_backend
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.pca import PCA
from gpukmeans.segmentation import segment

_DTYPES = np.uint8, np.float32, np.float64
# Rows, columns and clusters. Between them, they lead to each search, filter and kind of seeding.
_SHAPES = (
    (200, 3, 3),
    (60_000, 3, 48),
    (4000, 20, 20),
    (2000, 100, 10),
    (2000, 256, 10),
    (2000, 256, 64),
    (2000, 256, 400),
)
_FRAME_SHAPES = (140_000, 4, 8), (30_000, 20, 8)
"""A data frame's cells lie by columns, and so many are read in place."""


def warm_up(device: str) -> None:
    """After this, no usual job on ``device`` waits for a compiler."""
    jobs = list(_jobs(device))
    with one_backend():
        for done, job in enumerate(jobs):
            progress.report("start", done, len(jobs))
            with progress.muted():
                job()


def _jobs(device: str) -> Iterator[Callable[[], object]]:
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)

    def rows(shape: Sequence[int], dtype: type, order: Any = "C") -> np.ndarray:
        return rng.uniform(0, 255, shape).astype(dtype, order)

    for dtype in _DTYPES:
        for *shape, k in _SHAPES:
            yield partial(_cluster, rows(shape, dtype), k, device)
        for n_columns in 20, 400:
            yield partial(PCA(2, device=device).fit_transform, rows((2000, n_columns), dtype))
        yield partial(_cluster, csr_array(rows((500, 50), dtype) // 230), 8, device)
    for *shape, k in _FRAME_SHAPES:
        yield partial(_cluster, rows(shape, np.float64, "F"), k, device)
    yield partial(segment, rows((32, 32), np.uint8), 3, device=device)


def _cluster(rows: Any, k: int, device: str) -> None:
    options: dict[str, Any] = {"n_init": 1, "max_iter": 2, "random_state": 0, "device": device}
    KMedians(k, refine=False, **options).fit(rows)
    KMeans(k, metric="cosine", refine=False, **options).fit(rows)
    model = KMeans(k, refine=False, **options).fit(rows)
    model.predict(rows[:1])
    model.predict(rows)
    model.nearest(rows, 2)
    model.transform(rows)
    metrics.calinski_harabasz(rows, model.labels_, device=device)

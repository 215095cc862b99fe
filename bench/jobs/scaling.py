"""Memory maps and Dask beside the same fit in memory, for docs/scaling.md."""

import logging
import os
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy as np
import psutil

from bench.measure import Timed, run_python, timed
from bench.peers import Fit
from bench.quality import cost
from bench.race import Problem, Race, Run, Skip
from gpukmeans import KMeans, progress

_CAPPED_FIT = """
import resource, time
import numpy as np
from gpukmeans import KMeans

resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
X, model = np.load("X.npy", mmap_mode="r"), KMeans(**{options})
model.fit(X[: 2**23 // X.shape[1]])  # This loads the kernels.
began = time.perf_counter()
model.fit(X)
print(time.perf_counter() - began)
np.savez("fit.npz", centers=model.cluster_centers_, labels=model.labels_)
"""
_ITERATIONS, _CHUNKS, _LARGEST_FOR_DASK_ML = 20, 8, 1_000_000


def memory_map(problem: Problem) -> Race:
    """The file is mapped by a process that may allocate 1 GB. That cap needs Linux."""
    X, _, k, device = problem
    options = {"n_clusters": k, "n_init": 1, "max_iter": 10, "random_state": 0, "device": device}
    np.save("X.npy", X)

    def mapped() -> Timed:
        seconds = float(run_python("-c", _CAPPED_FIT.format(options=options)).output)
        with np.load("fit.npz") as fit:
            return Timed(seconds, Fit(**fit))

    in_memory = partial(Fit.of, KMeans(**options), X)
    return Race(
        mapped,
        {"in memory": lambda: in_memory},
        lambda fit: {"cost": cost(X, fit.centers)},
        warm_up=in_memory,
    )


def dask(problem: Problem) -> Race:
    """A fit of persisted chunks, and the fetching of its labels."""
    import dask.array as da
    from distributed import wait

    X, _, k, device = problem
    client, options = _client(), {"init": X[:k].copy(), "max_iter": _ITERATIONS, "tol": 0}
    chunks = [
        da.from_delayed(client.scatter(chunk), chunk.shape, chunk.dtype)
        for chunk in np.array_split(X, _CHUNKS)
    ]
    lazy = da.concatenate(chunks).persist()
    wait(lazy)
    ours = KMeans(k, device=device, **options)

    def fit(model: Any) -> tuple[Any, np.ndarray]:
        return model.fit(lazy), np.asarray(model.labels_)

    def dask_ml() -> Run:
        import dask_ml.cluster

        if len(X) > _LARGEST_FOR_DASK_ML:
            raise Skip("it would take minutes")
        dask_ml.cluster.KMeans(k, **options | {"max_iter": 1}).fit(lazy[::100].persist())
        return partial(fit, dask_ml.cluster.KMeans(k, **options))

    def quality(found: tuple[Any, np.ndarray]) -> dict[str, float]:
        model, labels = found
        figures = {"cost": cost(X, model.cluster_centers_)}
        if model is not ours:
            return figures
        return figures | {
            "same labels": np.mean(labels == ours.fit(X).labels_),
            "ms an iteration in memory": 1000 * _per_iteration(ours, X, time.perf_counter),
            "ms an empty round": 1000 * timed(_empty_rounds).seconds / _ITERATIONS,
            "ms an iteration on Dask": 1000 * _per_iteration(ours, lazy, time.perf_counter),
            "kB an iteration": _per_iteration(ours, lazy, _loopback_bytes) / 1000,
        }

    return Race(partial(fit, ours), {"dask-ml": dask_ml}, quality)


@cache
def _client() -> Any:
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    # Starting workers sets OMP_NUM_THREADS=1 here too, which would slow the in-memory fit.
    with mock.patch.dict(os.environ):
        return Client(n_workers=2, threads_per_worker=1, **options)


def _per_iteration(model: KMeans, X: Any, counter: Callable[[], float]) -> float:
    """How far ``counter`` moves in the mean iteration after the first."""
    marks = []
    with progress.follow(lambda e: e.stage == "iterating" and marks.append((e.done, counter()))):
        model.fit(X)
    (first, began), (last, ended) = marks[0], marks[-1]
    return (ended - began) / (last - first)


def _empty_rounds() -> None:
    """In each round, every worker is sent a task that does nothing."""
    client = _client()
    workers = list(client.nthreads())
    for _ in range(_ITERATIONS):
        client.gather([client.submit(int, pure=False, workers=[each]) for each in workers])


def _loopback_bytes() -> float:
    """All that the machine has sent to itself, Dask's heartbeats included."""
    cards = psutil.net_io_counters(pernic=True)
    return sum(each.bytes_sent for name, each in cards.items() if name.lower().startswith("lo"))

"""Dask with 2 workers of one thread each, beside dask-ml and the in-memory fit, from one start."""

import logging
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import dask_ml.cluster
import numpy as np
from distributed import Client, wait

from bench.measure import print_table, timed
from bench.settings import Settings
from bench.suites.maps import blobs
from gpukmeans import KMeans, progress

_SHAPES = (1_000_000, 32, 16), (1_000_000, 128, 64), (10_000_000, 32, 16)
_ITERATIONS, _CHUNKS, _LARGEST_FOR_PEER = 20, 8, 1_000_000


def run(settings: Settings) -> None:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    environment = dict(os.environ)
    with Client(n_workers=2, threads_per_worker=1, **options) as client:
        # Starting workers sets OMP_NUM_THREADS=1 here too, which would slow the in-memory fit.
        os.environ.clear()
        os.environ.update(environment)
        rows = [
            compare(client, min(n_rows, settings.n_samples or n_rows), width, k, settings)
            for n_rows, width, k in _SHAPES
        ]
    print_table(f"Whole fits of {_ITERATIONS} iterations", [whole for whole, _ in rows])
    print_table("The mean iteration, in ms", [step for _, step in rows])


def compare(
    client: Client, n_rows: int, width: int, k: int, settings: Settings
) -> tuple[dict, dict]:
    lazy = da.concatenate(
        [
            da.from_delayed(client.submit(blobs, size, width, seed), (size, width), np.float32)
            for seed, size in enumerate([n_rows // _CHUNKS] * _CHUNKS)
        ]
    ).persist()
    wait(lazy)
    X = lazy.compute()
    params = {"n_clusters": k, "init": X[:k].copy(), "max_iter": _ITERATIONS, "tol": 0}
    model = KMeans(**params, device=settings.device)

    def labels(rows: Any) -> np.ndarray:
        return np.asarray(model.fit(rows).labels_)

    same = np.array_equal(labels(X), labels(lazy))  # This also loads the kernels.
    repeats = range(settings.n_starts)
    ours = statistics.median(timed(lambda: labels(lazy)).seconds for _ in repeats)
    shape = {"Rows": f"{len(X):,}", "Columns": width, "k": k}
    whole = {**shape, "Same labels": same, "gpukmeans, s": f"{ours:.2f}"}
    if n_rows <= _LARGEST_FOR_PEER:
        peer = dask_ml.cluster.KMeans(**params)
        peer.set_params(max_iter=1).fit(lazy[::100].persist())
        peer.set_params(max_iter=_ITERATIONS)
        theirs = timed(lambda: peer.fit(lazy).labels_.compute()).seconds
        whole |= {"dask-ml, s": f"{theirs:.2f}", "Times faster": f"{theirs / ours:.1f}"}

    def iteration(rows: Any, clock: Callable[[], float] = time.perf_counter) -> float:
        marks = []
        with progress.follow(lambda e: e.stage == "iterating" and marks.append((e.done, clock()))):
            model.fit(rows)
        return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])

    times = [(iteration(X), iteration(lazy), _empty_round(client)) for _ in repeats]
    local, shared, empty = (1000 * statistics.median(each) for each in zip(*times, strict=True))
    return whole, {
        **shape,
        "In memory": f"{local:.1f}",
        "Empty round": f"{empty:.1f}",
        "Allowed": f"{1.3 * local + 2 * empty:.1f}",
        "On Dask": f"{shared:.1f}",
        "Traffic, kB": f"{iteration(lazy, _loopback_bytes) / 1000:.0f}",
    }


def _empty_round(client: Client) -> float:
    """A task that does nothing for each worker, submitted and gathered."""
    workers, began = list(client.nthreads()), time.perf_counter()
    for _ in range(_ITERATIONS):
        client.gather([client.submit(int, pure=False, workers=[each]) for each in workers])
    return (time.perf_counter() - began) / _ITERATIONS


def _loopback_bytes() -> float:
    """All that the machine has sent to itself, Dask's heartbeats included."""
    import psutil

    cards = psutil.net_io_counters(pernic=True)
    return sum(each.bytes_sent for name, each in cards.items() if name.lower().startswith("lo"))

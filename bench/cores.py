"""Each job's time from one thread to all, beside scikit-learn and faiss, and its serial share."""

import argparse
import contextvars
import heapq
import json
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from sklearn import cluster, decomposition, discriminant_analysis
from threadpoolctl import threadpool_limits

import gpukmeans
from bench.data import Data, for_peers, random_start
from bench.measure import best_of, print_table
from bench.race import Run
from gpukmeans import features
from gpukmeans.backends import threads

_OURS, _ITERATIONS, _SIMULATED_THREADS = "gpukmeans", 10, 16
_MNIST = Data("mnist", 60_000, 784, "uint8")
_EMBEDDINGS = Data("embeddings", 100_000, 128)
_MILLION = Data("blobs", 1_000_000, 16)


def lloyd(X: Any, y: Any, k: int) -> dict[str, Run]:
    start, rows = random_start(X, k), for_peers(X)
    options = {"init": start, "n_init": 1, "max_iter": _ITERATIONS, "tol": 0}
    runs = {
        _OURS: partial(gpukmeans.KMeans(k, device="cpu", **options).fit, X),
        "scikit-learn": partial(cluster.KMeans(k, **options).fit, rows),
    }
    with suppress(ImportError):
        import faiss

        every_row = {"min_points_per_centroid": 1, "max_points_per_centroid": X.shape[0]}
        model = faiss.Kmeans(X.shape[1], k, niter=_ITERATIONS, **every_row)
        if isinstance(X, np.ndarray):
            runs["faiss"] = partial(model.train, rows, init_centroids=for_peers(start))
    return runs


def default(X: Any, y: Any, k: int) -> dict[str, Run]:
    return {_OURS: partial(gpukmeans.KMeans(k, random_state=0, device="cpu").fit, X)}


def cosine(X: Any, y: Any, k: int) -> dict[str, Run]:
    model = gpukmeans.KMeans(k, init=random_start(X, k), max_iter=30, metric="cosine", device="cpu")
    return {_OURS: partial(model.fit, X)}


def kmedians(X: Any, y: Any, k: int) -> dict[str, Run]:
    model = gpukmeans.KMedians(k, init=random_start(X, k), max_iter=_ITERATIONS, device="cpu")
    return {_OURS: partial(model.fit, X)}


def minibatch(X: Any, y: Any, k: int) -> dict[str, Run]:
    runs = {_OURS: partial(gpukmeans.MiniBatchKMeans(k, random_state=0, device="cpu").fit, X)}
    if len(X) <= _EMBEDDINGS.n:  # On millions of rows the peer would take most of the run.
        runs["scikit-learn"] = partial(cluster.MiniBatchKMeans(k, random_state=0).fit, for_peers(X))
    return runs


def spectral(X: Any, y: Any, k: int) -> dict[str, Run]:
    return {_OURS: partial(gpukmeans.SpectralClustering(k, random_state=0, device="cpu").fit, X)}


def pca(X: Any, y: Any, k: int) -> dict[str, Run]:
    return {
        _OURS: partial(gpukmeans.PCA(k, device="cpu").fit, X),
        "scikit-learn": partial(decomposition.PCA(k, random_state=0).fit, for_peers(X)),
    }


def lda(X: Any, y: Any, k: int) -> dict[str, Run]:
    peer = discriminant_analysis.LinearDiscriminantAnalysis("eigen", shrinkage=0.01)
    return {
        _OURS: partial(gpukmeans.LDA(shrinkage=0.01, device="cpu").fit, X, y),
        "scikit-learn": partial(peer.fit, for_peers(X), y),
    }


def gradient(X: Any, y: Any, k: int) -> dict[str, Run]:
    return {_OURS: partial(features.gradient, X.reshape(-1, 28, 28), device="cpu")}


def segment(X: Any, y: Any, k: int) -> dict[str, Run]:
    return {_OURS: partial(gpukmeans.segment, X, k, device="cpu")}


class Job(NamedTuple):
    contenders: Callable[[Any, Any, int], dict[str, Run]]
    data: Data
    k: int

    def __str__(self) -> str:
        return f"{self.contenders.__name__} {self.data}{f' k={self.k}' if self.k else ''}"


JOBS = [
    Job(lloyd, _EMBEDDINGS, 1000),
    Job(lloyd, _MNIST, 256),
    Job(lloyd, Data("blobs", 3_000_000, 2), 100),
    Job(lloyd, Data("tfidf", 50_000, 50_000), 20),
    Job(default, _MNIST._replace(dtype="float32"), 10),
    Job(default, _MILLION, 30),
    Job(cosine, _EMBEDDINGS, 256),
    Job(kmedians, _MNIST, 10),
    Job(kmedians, _MILLION, 10),
    Job(minibatch, _MILLION._replace(n=4_000_000), 100),
    Job(minibatch, _MNIST, 200),
    Job(spectral, _MNIST._replace(n=10_000), 10),
    Job(spectral, Data("blobs", 100_000, 2, "float64"), 8),
    Job(pca, _MNIST, 50),
    Job(pca, _MNIST._replace(dtype="float32"), 50),
    Job(pca, Data("embeddings", 1_000_000, 128), 10),
    Job(lda, _MNIST, 10),
    Job(gradient, _MNIST._replace(n=20_000), 0),
    Job(segment, Data("photograph", 12_000_000, 3, "uint8"), 16),
]


def curve(run: Run, counts: Iterable[int], budget: float) -> dict[int, float]:
    """The seconds at each number of threads."""
    seconds = {}
    for count in counts:
        with threadpool_limits(count):
            seconds[count] = best_of(run, budget).seconds
    return seconds


def serial_share(run: Run, n_threads: int) -> tuple[float, float]:
    """The share of the time outside the pool's tasks, and the speed-up that their sizes allow.

    The work is cut for ``n_threads``, but one thread does it all and counts its own CPU time, so
    any machine will do. This sees neither memory's bandwidth nor waits for Python's lock. It counts
    all of BLAS outside tasks as serial, and all of a work queue as parallel.
    """
    in_tasks = critical_path = 0.0

    def one_by_one(task: Callable[[Any], object], items: Iterable[Any], most: int) -> None:
        nonlocal in_tasks, critical_path
        is_nested, ends = threads._shares_the_cores.get(), [0.0] * most
        context = contextvars.copy_context()
        context.run(threads._shares_the_cores.set, True)
        for item in items:
            began = time.thread_time()
            context.run(task, item)
            heapq.heapreplace(ends, ends[0] + time.thread_time() - began)
        if not is_nested:
            is_queue = task.__module__.endswith("work_queue")
            in_tasks += sum(ends)
            critical_path += sum(ends) / len(items) if is_queue else max(ends)

    with (
        threadpool_limits(1),
        mock.patch.dict("os.environ", OMP_NUM_THREADS=str(n_threads)),
        mock.patch.multiple(
            threads, _limit_on_native_pools=lambda: n_threads, _share_out=one_by_one
        ),
    ):
        began = time.thread_time()
        run()
        total = time.thread_time() - began
    return 1 - in_tasks / total, total / (total - in_tasks + critical_path)


def measure(job: Job, counts: list[int], options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for name, run in job.contenders(*job.data.make(job.k), job.k).items():
        row: dict[str, Any] = {"job": str(job), "library": name}
        if name == _OURS:
            run()  # This compiles or loads the kernels.
            row["serial"], row["ceiling"] = serial_share(run, _SIMULATED_THREADS)
            yield row | {"seconds": curve(run, counts, options.seconds)}
        elif not options.ours:
            yield row | {"seconds": curve(run, counts, 0)}


def as_cells(row: dict[str, Any]) -> dict[str, str]:
    cells, alone = {"Job": row["job"], "Library": row["library"]}, row["seconds"].get(1)
    for count, seconds in row["seconds"].items():
        speed_up = f" ({alone / seconds:.2f}x)" if alone and count > 1 else ""
        cells[f"{count} thread{'s' * (count > 1)}"] = f"{1000 * seconds:,.0f} ms{speed_up}"
    if "serial" in row:
        cells["Serial share"] = f"{row['serial']:.1%}"
        cells[f"Ceiling at {_SIMULATED_THREADS}"] = f"{row['ceiling']:.1f}x"
    return cells


def main() -> None:
    most = threads.thread_count()
    doubling = sorted({most, *(1 << power for power in range(most.bit_length()))})
    parser = argparse.ArgumentParser("python -m bench.cores", description=__doc__)
    add = parser.add_argument
    add("--only", type=re.compile, default="", metavar="PATTERN", help="jobs whose names match")
    add("--threads", type=int, nargs="*", default=doubling, help="default: 1, 2, 4 and so on")
    add("--ours", action="store_true", help="time gpukmeans alone")
    add("--seconds", type=float, default=0.3, help="how long we repeat a job (default: 0.3)")
    add("--json", type=Path, metavar="FILE", help="save the results")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")  # Most fits are stopped early on purpose.
    for job in JOBS:
        for row in measure(job, options.threads, options) if options.only.search(str(job)) else ():
            rows.append(row)
            print(*as_cells(row).values(), sep="  ", file=sys.stderr, flush=True)
            if options.json:  # An interrupted run keeps its finished rows.
                options.json.write_text(json.dumps(rows, indent=1))
    if rows:
        print_table(f"From 1 thread to {most}", [as_cells(row) for row in rows])


if __name__ == "__main__":
    main()

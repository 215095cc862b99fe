"""Jobs other than plain k-means, each timed on the GPU and on the same machine's CPU."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench.gpu.cases import CODEBOOKS, blobs, codebook_pieces
from bench.gpu.timings import clock
from gpukmeans import KMeans, KMedians, MiniBatchKMeans, fit_many
from gpukmeans.core.arrays import Array, to_host


class Job(NamedTuple):
    name: str
    make_rows: Callable[[], Array]
    run: Callable[[Array, dict], Array]
    """From the rows and the settings that choose a device, to an answer."""
    least_gain: float | None = None
    """The target for an H100, as a speed-up over the CPU."""


def _rows(n: int, d: int) -> Callable[[], Array]:
    return lambda: blobs(n, d, 256, np.float32)


def _fit(kind: type, k: int, **params: object) -> Callable[[Array, dict], Array]:
    return lambda rows, settings: kind(k, **params, **settings).fit(rows).cluster_centers_


def _adopted(rows: Array, settings: dict) -> KMeans:
    return KMeans(1024, init=rows[:1024], max_iter=0, **settings).fit(rows[:1024])


def _codebooks(pieces: Array, settings: dict) -> Array:
    model = KMeans(CODEBOOKS.k, init="random", max_iter=CODEBOOKS.iterations, tol=0, **settings)
    return fit_many(model, pieces)[-1].cluster_centers_


JOBS = [
    Job("k-medians", _rows(10**6, 128), _fit(KMedians, 256, init="random", max_iter=10), 10),
    Job("mini-batches", _rows(10**6, 128), _fit(MiniBatchKMeans, 1024, batch_size=16_384), 10),
    Job(CODEBOOKS.name, codebook_pieces, _codebooks),
    Job(
        "hierarchical seeding",
        _rows(10**6, 128),
        _fit(KMeans, 4096, init="hierarchical", max_iter=0),
    ),
    Job("a refined fit", _rows(200_000, 16), _fit(KMeans, 100)),
    Job("size limits", _rows(200_000, 128), _fit(KMeans, 256, size_max=860, max_iter=10)),
    Job("transform", _rows(100_000, 128), lambda *asked: _adopted(*asked).transform(asked[0])),
    Job("4 nearest", _rows(10**6, 128), lambda *asked: _adopted(*asked).nearest(asked[0], 4)[0]),
]


def time_job(job: Job) -> dict:
    """Each device has the rows already. It fails if their answers differ."""
    on_card, seconds, answers = job.make_rows(), [], []
    for rows, device in (on_card, "cuda"), (on_card.get(), "cpu"):

        def run(rows: Array = rows, device: str = device) -> Array:
            return job.run(rows, {"device": device, "random_state": 0})

        answers.append(to_host(run()))
        seconds.append(clock(run)[0])
    assert np.array_equal(*answers), "the devices' answers differ"
    gain = {"speed_up_over_cpu": seconds[1] / seconds[0], "least_gain": job.least_gain}
    return {"seconds": seconds[0], "cpu_seconds": seconds[1], **gain}

"""One stage of the GPU check, in a process of its own, so that a crash or a hang costs only it.

It appends a line of JSON to a journal whenever the status of a piece of work changes.
"""

import importlib.util
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.gpu import jobs, timings
from bench.gpu.cases import CASES, CODEBOOKS
from gpukmeans import devices
from tests.cuda import checks

Work = tuple[str, Callable[[], dict | None]]


def machine() -> dict:
    devices.check("cuda")
    cupy = checks.load_cupy()
    return {"gpus": [gpu._asdict() for gpu in devices.survey().gpus], "cupy": cupy.__version__}


def every_kernel() -> Iterator[partial]:
    """Small, and with no call to Numba, since a sanitizer slows everything."""
    for kind, shape in ("bytes", (300, 80, 70)), ("float32", (300, 80, 140)), ("ties", (99, 9, 5)):
        yield from (partial(checks.labels, kind, metric, shape) for metric in checks.METRICS)
        yield partial(checks.drifting_labels, kind, "euclidean", shape)
        yield partial(checks.ranks, kind, "euclidean", shape, 2)
        yield partial(checks.arcs, kind, "euclidean", shape)
        yield partial(checks.float32_distances, kind, "euclidean", shape)
        yield partial(checks.totals, kind, shape, True)
        yield partial(checks.seeds, kind, "euclidean", (*shape[:2], 4), True)
        yield partial(checks.steps, kind, "cosine", (*shape[:2], 4))


def work_of(stage: str) -> list[Work]:
    if stage == "machine":
        return [("survey", machine)]
    if stage == "main job":
        return [("gpukmeans cluster", timings.time_main_job)]
    if stage in ("tuned", "plain"):
        # Plain CuPy would take minutes over the largest case.
        cases = CASES if stage == "tuned" else CASES[:-1]
        return [(case.name, partial(timings.time_ours, case)) for case in cases]
    if stage in timings.PEERS:
        batch = [(CODEBOOKS.name, timings.time_flash_kmeans_batch)] * (stage == "flash_kmeans")
        return [*batch, *((case.name, partial(timings.time_peer, stage, case)) for case in CASES)]
    if stage == "jobs":
        return [(job.name, partial(jobs.time_job, job)) for job in jobs.JOBS]
    if stage == "checks":
        with_torch = [partial(checks.tensors)] if importlib.util.find_spec("torch") else []
        narrow = [
            partial(checks.bfloat16, model, (1500, 48, 6)) for model in ("k-means", "k-medians")
        ]
        narrow *= bool(importlib.util.find_spec("ml_dtypes"))
        # With 2 GiB, one card must stream most of the second input.
        shards = [
            partial(checks.sharded, "float32", "k-medians", (1500, 48, 6), None),
            partial(checks.sharded, "bytes", "k-means", (4_000_000, 768, 6), 2 << 30),
        ]
        far_rows = partial(checks.far_rows, 8_400_000, 256)
        chosen = [far_rows, *with_torch, *narrow, *shards, *checks.every_check(1500)]
    else:
        chosen = list(every_kernel())
    return [(f"{check.func.__name__}{check.args}", check) for check in chosen]


def share_of(work: list[Work], part: int, parts: int) -> list[Work]:
    """Neighbours stay together, since they need the same kernels."""
    return work[len(work) * part // parts : len(work) * (part + 1) // parts]


def perform(work: list[Work], journal: Path) -> None:
    def note(name: str, **fields: object) -> None:
        with journal.open("a") as file:
            print(json.dumps({"name": name, **fields}), file=file)

    for name, _ in work:
        note(name, status="not reached")
    for name, task in work:
        note(name, status="unfinished")
        try:
            note(name, status="passed", **(task() or {}))
        except Exception as error:
            note(name, status="failed", error=f"{type(error).__name__}: {error}"[:2000])


if __name__ == "__main__":
    stage, journal, part, parts = sys.argv[1:]
    perform(share_of(work_of(stage), int(part), int(parts)), Path(journal))

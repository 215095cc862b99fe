"""Timing one contender on one case, and setting the timings beside the targets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bench.gpu.cases import CASES, CODEBOOKS, Case
from bench.gpu.peers import PEERS
from gpukmeans import KMeans
from gpukmeans.backends.cuda import points_on_gpu
from gpukmeans.backends.cuda.driver import load_cupy
from gpukmeans.core.metric import SQUARED_EUCLIDEAN

_SECONDS_OF_REPEATS = 0.5
_MOST_REPEATS = 9
_LARGEST_UPLOAD = 1 << 30


def clock(work: Callable[[], object]) -> tuple[float, object]:
    """The median seconds, and the last result. The caller warms up first."""
    device, seconds = load_cupy().cuda.Device(), []
    while len(seconds) < _MOST_REPEATS and sum(seconds) < _SECONDS_OF_REPEATS:
        device.synchronize()
        began = time.perf_counter()
        result = work()
        device.synchronize()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), result


def time_main_job() -> dict:
    """The whole command, with none of CuPy's kernels compiled, and then again."""
    command = [sys.executable, "-m", "gpukmeans_cli", "cluster", "--device", "cuda"]
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "CUPY_CACHE_DIR": cache, "CUDA_CACHE_PATH": cache}
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(command, env=environment, check=True)
            seconds.append(time.perf_counter() - began)
    return {"first_seconds": seconds[0], "seconds": seconds[1]}


def time_ours(case: Case) -> dict:
    """On whichever backend the environment picks."""
    rows, pool = case.make_rows(), load_cupy().get_default_memory_pool()
    init = case.seeding or case.start(rows).get()

    def fit(rows, iterations=None):
        model = KMeans(case.k, init=init, random_state=0, device="cuda")
        if not case.seeding:
            model.set_params(tol=0, max_iter=case.iterations)
        return model.set_params(max_iter=iterations or model.max_iter).fit(rows)

    fit(rows, 1)
    one, _ = clock(lambda: fit(rows, 1))
    pool.free_all_blocks()
    held = pool.total_bytes()
    seconds, model = clock(lambda: fit(rows))
    record = {
        "seconds": seconds,
        "iterations": model.n_iter_,
        "seconds_an_iteration": (seconds - one) / max(model.n_iter_ - 1, 1),
        "inertia": model.inertia_,
        "data_bytes": rows.nbytes,
        "workspace_bytes": pool.total_bytes() - held,
    }
    if rows.nbytes <= _LARGEST_UPLOAD:
        on_host = rows.get()
        record["seconds_with_upload"], again = clock(lambda: fit(on_host))
        record["repeatable"] = bool((again.cluster_centers_ == model.cluster_centers_.get()).all())
    return record


def time_peer(name: str, case: Case) -> dict:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True
    cupy, rows = load_cupy(), case.make_rows()
    # Peers take no bytes, and their halves would overflow on whole pixels.
    scale = 255 if rows.dtype == np.uint8 else 1
    seen = rows if scale == 1 else (rows / scale).astype(np.float16)
    tensor, start = torch.from_dlpack(seen), torch.from_dlpack(case.start(seen))

    def fit(tensor, iterations=case.iterations):
        return PEERS[name](tensor.cuda(), start.clone(), iterations)

    fit(tensor, 1)
    seconds, centers = clock(lambda: fit(tensor))
    record = {"seconds": seconds, "iterations": case.iterations}
    if rows.nbytes <= _LARGEST_UPLOAD:
        on_host = tensor.cpu()
        record["seconds_with_upload"], _ = clock(lambda: fit(on_host))
    centers = cupy.asarray(scale * centers.double().cpu().numpy())
    with points_on_gpu(rows, None, SQUARED_EUCLIDEAN, None) as points:
        return {**record, "inertia": points.partition(centers).labelling().inertia}


def time_flash_kmeans_batch() -> dict:
    import torch
    from flash_kmeans import batch_kmeans_Euclid

    # It has failed on fewer than 16 columns, and columns of zeros change no distance.
    pieces = torch.nn.functional.pad(torch.from_dlpack(CODEBOOKS.make_rows()), (0, 8))
    batch_kmeans_Euclid(pieces, CODEBOOKS.k, 1, 0.0)
    seconds, _ = clock(lambda: batch_kmeans_Euclid(pieces, CODEBOOKS.k, CODEBOOKS.iterations, 0.0))
    return {"seconds": seconds}


def against_targets(records: Sequence[dict]) -> Iterator[dict]:
    """The targets are for an H100. One that was not measured is neither met nor missed."""
    timed = {(each["stage"], each["name"]): each for each in records if "seconds" in each}

    def ours(case: Case, figure: str) -> float | None:
        return timed.get(("tuned", case.name), {}).get(figure)

    first = timed.get(("main job", "gpukmeans cluster"), {}).get("first_seconds")
    met = None if first is None else first <= 5
    yield {"case": "main job", "figure": "first_seconds", "found": first, "target": 5, "met": met}

    for case, figure, most in (
        (CASES[0], "seconds_an_iteration", 50e-6),
        (CASES[0], "seconds", 0.01),
        (CASES[0], "seconds_with_upload", 0.02),
        (CASES[-1], "seconds", 10),
    ):
        found = ours(case, figure)
        met = None if found is None else found <= most
        yield {"case": case.name, "figure": figure, "found": found, "target": most, "met": met}

    for case in CASES[:-1]:
        peers = [timed[name, case.name] for name in PEERS if (name, case.name) in timed]
        figure, found = "speed-up over the fastest peer", None
        if peers and (seconds := ours(case, "seconds")):
            best = min(peers, key=lambda peer: peer["seconds"])
            figure = f"speed-up over {best['stage']}"
            found = best["seconds"] / best["iterations"] / (seconds / ours(case, "iterations"))
        yield _at_least(2, case.name, figure, found)

    books = [timed.get((stage, CODEBOOKS.name)) for stage in ("flash_kmeans", "jobs")]
    found = books[0]["seconds"] / books[1]["seconds"] if all(books) else None
    yield _at_least(1, CODEBOOKS.name, "speed-up over flash_kmeans", found)
    for job in (each for each in timed.values() if each.get("least_gain")):
        yield _at_least(
            job["least_gain"], job["name"], "speed-up over the CPU", job["speed_up_over_cpu"]
        )


def _at_least(target: float, case: str, figure: str, found: float | None) -> dict:
    met = None if found is None else found >= target
    return {"case": case, "figure": figure, "found": found, "target": target, "met": met}

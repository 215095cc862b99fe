"""``compare_devices``: time the same fit on the CPU and on each GPU."""

import statistics
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpukmeans import datasets, devices, progress
from gpukmeans.backends.cuda.faults import gpu_count
from gpukmeans.backends.cuda.session import on_gpu, upload
from gpukmeans.backends.deferral import one_backend
from gpukmeans.backends.names import parse_device
from gpukmeans.core.arrays import is_sparse, to_host
from gpukmeans.errors import DeviceError, InputError, Message, Parameter
from gpukmeans.estimators.starts import PLAIN_LLOYD
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import Seed, draw_seed, one_of, positive_integer
from gpukmeans.methods import ALGORITHMS, Method
from gpukmeans.support.wording import count
from gpukmeans.workflows.timing import timed

Result = TypeVar("Result")

SIZES = (100, 1_000, 3_000, 10_000, 30_000, 60_000)
METHODS = [name for name, each in ALGORITHMS.items() if each.is_same_on_every_device]


@dataclass
class Contender:
    device: str
    name: str
    startup_seconds: float
    """What a process spends once: imports, starting the card, and compiling or loading kernels."""


@dataclass(frozen=True)
class Timing:
    """Times are medians. ``fit_seconds`` starts with the rows in the device's memory."""

    n_samples: int
    device: str
    fit_seconds: float
    upload_seconds: float
    speedup: float
    """The CPU's time over ``fit_seconds``."""
    speedup_with_upload: float
    agreement: float
    """The share of rows that have the CPU's label."""
    inertia: float
    n_iter: int


@dataclass(frozen=True)
class Comparison:
    """``problems`` says why a GPU is absent from ``timings``, and the cure."""

    method: str
    n_clusters: int
    n_features: int
    repeats: int
    contenders: list[Contender]
    timings: list[Timing]
    problems: list[str]


class _Run(NamedTuple):
    model: Any
    labels: np.ndarray
    first_seconds: float
    fit_seconds: float
    upload_seconds: float = 0.0


@one_backend()  # The CPU is timed at its best.
def compare_devices(
    X: Any = None,
    n_clusters: int = 10,
    *,
    sizes: Iterable[int] | None = None,
    method: str = "kmeans",
    repeats: int = 3,
    random_state: Seed = 0,
    device: str = "auto",
) -> Comparison:
    """Fit the first rows of ``X`` from one start and one seed, on every device.

    Args:
        X: dense rows. By default, MNIST.
        sizes: the numbers of rows. By default, those of ``SIZES`` that fit, and all of the rows.
        method: "kmeans", "kmedians" or "minibatch".
        repeats: the timed fits for each size and device. One more, untimed, comes before them.
        device: what the CPU is compared with: "auto" for each GPU that works, "cuda" for each
            GPU, a card such as "cuda:1", or "cpu" for nothing. Only "auto" gets past a fault.
    """
    k, repeats = positive_integer("n_clusters", n_clusters), positive_integer("repeats", repeats)
    algorithm = Method(one_of("method", method, METHODS))
    rows = to_host(as_rows(datasets.load_mnist()[0] if X is None else X))
    if is_sparse(rows):
        raise InputError("Devices are compared on dense rows. Give X.toarray(), or a part of it.")
    wanted = _sizes(sizes, len(rows), k)
    seed = draw_seed(random_state)
    model_on = partial(
        algorithm.estimator, n_clusters=k, n_init=1, random_state=seed, **PLAIN_LLOYD
    )
    contenders, problems = _start(device)

    timings, working = [], list(contenders)
    for done, size in enumerate(wanted):
        progress.report("start", done, len(wanted))
        for name in list(working):
            try:
                with progress.muted():
                    run = _run(model_on(device=name), rows[:size], repeats)
            except DeviceError as error:
                if device != "auto":
                    raise
                problems.append(Message(f"{name} stopped at {count(size, 'row')}. ", error.message))
                working.remove(name)
                continue
            if name == "cpu":
                baseline = run
            timings.append(_timing(name, run, baseline))
            # A size may call for kernels of its own, so any first fit may be slow to start.
            contenders[name].startup_seconds += max(run.first_seconds - run.fit_seconds, 0)
    return Comparison(method, k, rows.shape[1], repeats, [*contenders.values()], timings, problems)


def _sizes(sizes: Iterable[int] | None, n_rows: int, k: int) -> list[int]:
    if sizes is None:
        sizes = [*(size for size in SIZES if k <= size < n_rows), n_rows]
    wanted = sorted({positive_integer(Message("Each size"), size) for size in sizes})
    if not wanted or wanted[0] < k or wanted[-1] > n_rows:
        raise InputError(
            "Sizes must lie between ",
            Parameter("n_clusters", k),
            f" and the {count(n_rows, 'row')} of ",
            Parameter("X"),
            ". Give other sizes, or ask for fewer clusters.",
        )
    return wanted


def _start(device: str) -> tuple[dict[str, Contender], list[str]]:
    """The CPU and then the usable cards, and what is wrong with the others."""
    kind, numbers = parse_device(device)
    # A survey starts every card, so they are timed before it. It then names any fault.
    started: dict[str, float] = {}
    with suppress(DeviceError):
        loading, n_cards = timed(gpu_count)
        for name in map("cuda:{}".format, range(n_cards)):
            with suppress(DeviceError):
                started[name] = loading + timed(partial(devices.check, name))[0]
    found = devices.survey()
    cpu = Contender("cpu", f"{found.cpu.name}, {count(found.cpu.threads, 'thread')}", 0.0)
    if kind == "cpu":
        return {"cpu": cpu}, []
    devices.check(device)
    cards = [gpu for number, gpu in enumerate(found.gpus) if number in numbers or not numbers]
    problems: list[str] = [
        Message(f"{gpu.device} was not timed. ", gpu.problem) for gpu in cards if gpu.problem
    ]
    if problems and kind == "cuda":
        raise DeviceError(problems[0])
    usable = [Contender(g.device, g.name, started[g.device]) for g in cards if not g.problem]
    contenders = {each.device: each for each in (cpu, *usable)}
    return contenders, problems if cards else [Message("No GPU was timed. ", found.problem or "")]


def _run(model: Any, rows: np.ndarray, repeats: int) -> _Run:
    if not (numbers := parse_device(model.device)[1]):
        first, seconds = _repeated(lambda: model.fit(rows), repeats)
        return _Run(model, model.labels_, first, seconds)

    with on_gpu(numbers[0]) as cupy:

        def finished(result: Result) -> Result:
            cupy.cuda.Device().synchronize()  # The clock must not stop while work is queued.
            return result

        uploading = _repeated(lambda: finished(upload(rows)), repeats)[1]
        on_card = finished(upload(rows))
        first, seconds = _repeated(lambda: finished(model.fit(on_card)), repeats)
        return _Run(model, to_host(model.labels_), first, seconds, uploading)


def _timing(device: str, run: _Run, cpu: _Run) -> Timing:
    return Timing(
        n_samples=len(run.labels),
        device=device,
        fit_seconds=run.fit_seconds,
        upload_seconds=run.upload_seconds,
        speedup=cpu.fit_seconds / run.fit_seconds,
        speedup_with_upload=cpu.fit_seconds / (run.fit_seconds + run.upload_seconds),
        agreement=float((run.labels == cpu.labels).mean()),
        inertia=float(run.model.inertia_),
        n_iter=int(run.model.n_iter_),
    )


def _repeated(work: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The time of a first call, and the median of the rest."""
    first, *rest = (timed(work)[0] for _ in range(1 + repeats))
    return first, statistics.median(rest)

"""Repeated runs over sizes and methods, scored against the true classes."""

import math
import statistics
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpukmeans import metrics, progress
from gpukmeans.backends.deferral import one_backend
from gpukmeans.backends.scheduling import run_fits
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.errors import ClusteringWarning, InputError, Message, Parameter
from gpukmeans.estimators.many import at_once_for
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.starts import PLAIN_LLOYD, TYPICAL_ITERATIONS
from gpukmeans.files import Dataset
from gpukmeans.files.columns import Selection
from gpukmeans.files.records import records_writer
from gpukmeans.inputs.parameters import Seed, generator, positive_integer
from gpukmeans.methods import Method
from gpukmeans.metrics.table import encode_rows
from gpukmeans.support.atomic import Writer
from gpukmeans.workflows.timing import timed

Result = TypeVar("Result")

_MOST_RUNS = 1_000_000
_WARM_UP_ROWS = 200
_BRIEF_SECONDS = 1.0


class Run(NamedTuple):
    """One start. ``seed`` repeats it, and ``seconds`` includes preparing the rows."""

    n_samples: int
    method: str
    run: int
    seed: int
    purity: float
    accuracy: float
    inertia: float
    n_iter: int
    converged: bool
    seconds: float
    device: str
    majority_classes: tuple[Any, ...]
    """Each cluster's most frequent class, or ``None`` if it is empty."""


@dataclass(frozen=True, repr=False)
class Sweep:
    runs: list[Run]

    def groups(self) -> dict[tuple[int, str], list[Run]]:
        """The runs for each size and method, smallest size first."""
        groups: dict[tuple[int, str], list[Run]] = {}
        for run in sorted(self.runs, key=lambda run: run.n_samples):
            groups.setdefault((run.n_samples, run.method), []).append(run)
        return groups

    def summary(self) -> list[dict[str, Any]]:
        """A record for each size and method. The variance is the sample's, and 0 for one run."""
        return [_summarize(runs) for runs in self.groups().values()]

    def writer(self) -> Writer:
        """A writer of every run as CSV, for ``files.write_together``."""
        return records_writer([run._asdict() for run in self.runs])

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.runs):,} runs: see .summary() and .runs>"


def sweep(
    X: Any,
    y: Any = None,
    *,
    sizes: int | Iterable[int] | None = None,
    repeats: int = 10,
    methods: str | Iterable[str] = "kmeans",
    n_clusters: int | None = None,
    standardize: bool | None = None,
    log: Selection | None = None,
    random_state: Seed = 0,
    **params: Any,
) -> Sweep:
    """Cluster the first rows of ``X`` again and again, with one start for each run.

    Args:
        X: a result of ``read``, a data frame or an array.
        y: the true classes, which no fit sees. A result of ``read`` may bring its own.
        sizes: how many rows to take. By default, all.
        repeats: the runs for each size and method. All share one list of seeds.
        methods: names such as "kmeans" or "gradient+spectral", in a list or joined by commas.
        n_clusters: by default, the number of classes.
        standardize, log: as in ``Preparation``.
        params: such as ``init``, ``tol`` or ``device``. Each goes to the methods that take it.
    """
    chosen = parse_methods(methods, **params)
    rows, y = (X.X, X.y if y is None else y) if isinstance(X, Dataset) else (X, y)
    if y is None:
        raise InputError(
            "A sweep scores purity, which needs true classes. Give them with ", Parameter("y"), "."
        )
    if isinstance(X, Dataset) and X.weights is not None:
        raise InputError("A sweep cannot weight rows. Leave out ", Parameter("weights"), ".")
    n_rows = np.shape(rows)[0]
    classes, codes = encode_rows(y, "y", n_rows)
    k = len(classes) if n_clusters is None else positive_integer("n_clusters", n_clusters)
    counts = _sizes(n_rows if sizes is None else sizes, n_rows, k)
    total = len(counts) * len(chosen) * positive_integer("repeats", repeats)
    if total > _MOST_RUNS:
        raise InputError(f"That is {total:,} runs, and the most is {_MOST_RUNS:,}. Ask for fewer.")
    seeds = generator(random_state).integers(1 << 31, size=repeats).tolist()

    def prepare(method: Method, n: int) -> np.ndarray:
        head = replace(X, X=rows[:n]) if isinstance(X, Dataset) else X[:n]
        return Preparation(standardize, method.features, log).fit_transform(head)

    def model_for(method: Method, seed: int) -> Any:
        own = method.applicable(PLAIN_LLOYD | params | {"n_init": 1})
        return method.estimator(n_clusters=k, random_state=seed, **own)

    def run_all() -> Sweep:
        # A warm-up finds any fault before the long work, and keeps imports off the clock.
        with progress.muted(), warnings.catch_warnings(action="ignore", category=ClusteringWarning):
            for method in chosen:
                model_for(method, 0).fit(prepare(method, min(counts[0], max(k, _WARM_UP_ROWS))))
        runs: list[Run] = []
        for n, method in product(counts, chosen):
            preparing, prepared = _timed_warm(partial(prepare, method, n), first=True)
            fits = _timed_fits(partial(model_for, method), seeds, prepared)
            for number, seed in enumerate(seeds, 1):
                progress.report("start", len(runs), total)
                seconds, model = next(fits)
                outcome = _outcome(model, classes.tolist(), codes[:n])
                outcome["seconds"] = preparing + seconds
                runs.append(Run(n, str(method), number, seed, **outcome))
        progress.report("start", total, total)
        return Sweep(runs)

    _warn_of_missing_classes(codes[: counts[0]], len(classes))
    cells = sum(counts) * math.prod(np.shape(rows)[1:])
    work = cells * k * len(chosen) * repeats * TYPICAL_ITERATIONS
    with one_backend(work):
        return run_all()


def parse_methods(methods: str | Iterable[str], **params: Any) -> list[Method]:
    """The distinct methods. Raises InputError for a parameter that is wrong, or that none takes."""
    names = methods.split(",") if isinstance(methods, str) else methods
    if not (chosen := list(dict.fromkeys(map(Method.parse, names)))):
        raise InputError(Parameter("methods"), " is empty. Name one, such as 'kmeans'.")
    if "n_init" in params or not isinstance(params.get("init", ""), str):
        raise InputError("Each run of a sweep draws one start. Name only its kind, such as random.")
    unused = dict(params)
    for method in chosen:
        method.estimator(**(own := method.applicable(params)))
        unused = {name: value for name, value in unused.items() if name not in own}
    chosen[0].estimator(**unused)
    return chosen


def _sizes(sizes: Any, n_rows: int, k: int) -> list[int]:
    listed = [sizes] if isinstance(sizes, Integral | str | float) else sizes
    if not (counts := sorted({positive_integer(Message("Each size"), size) for size in listed})):
        raise InputError(Parameter("sizes"), " is empty. Give at least one.")
    if counts[-1] > n_rows:
        raise InputError(
            f"The size {counts[-1]:,} is more than the {n_rows:,} rows of ",
            Parameter("X"),
            f". Give sizes of {n_rows:,} or less.",
        )
    if counts[0] < k:
        raise InputError(
            f"The size {counts[0]:,} is too few rows for {k:,} clusters. "
            "Give larger sizes, or ask for fewer clusters."
        )
    return counts


def _warn_of_missing_classes(codes: np.ndarray, n_classes: int) -> None:
    if (found := len(np.unique(codes))) < n_classes:
        warnings.warn(
            f"The first {len(codes):,} rows hold only {found} of the {n_classes} classes, which "
            "flatters purity. Shuffle the rows, or give larger sizes.",
            ClusteringWarning,
            stacklevel=3,
        )


def _timed_fits(
    model_for: Callable[[int], Any], seeds: list[int], rows: Array
) -> Iterator[tuple[float, Any]]:
    """The first runs alone, since it may compile. Fits that run side by side share their time."""
    seconds, first = _timed_warm(partial(model_for(seeds[0]).fit, rows), first=True)
    yield seconds, first
    at_once = at_once_for([first] * len(seeds[1:]), [rows] * len(seeds[1:]))
    fits = (partial(_timed_warm, partial(model_for(seed).fit, rows), False) for seed in seeds[1:])
    for seconds, model in run_fits(fits, at_once):
        yield seconds / at_once, model


def _timed_warm(work: Callable[[], Result], first: bool) -> tuple[float, Result]:
    """Work is done again if it compiled a kernel, or if loading one may have swamped its time."""
    stages: set[str] = set()
    with progress.muted(), progress.follow(lambda event: stages.add(event.stage)):
        seconds, result = timed(work)
        if "compiled" in stages or (first and seconds < _BRIEF_SECONDS):
            return timed(work)
        return seconds, result


def _outcome(model: Any, classes: Sequence[Any], codes: np.ndarray) -> dict[str, Any]:
    table = metrics.contingency(codes, to_host(model.labels_))
    scores, majority = metrics.scores(table), table.majority()
    majorities = {int(i): classes[code] for i, code in zip(*majority[:2], strict=True)}
    return {
        "purity": scores["purity"],
        "accuracy": scores["accuracy"],
        "inertia": float(model.inertia_),
        "n_iter": int(model.n_iter_),
        "converged": bool(model.converged_),
        "device": model.device_,
        "majority_classes": tuple(map(majorities.get, range(model.n_clusters))),
    }


def _summarize(runs: Sequence[Run]) -> dict[str, Any]:
    purities = [run.purity for run in runs]
    return {
        "n_samples": runs[0].n_samples,
        "method": runs[0].method,
        "repeats": len(runs),
        "purity_mean": statistics.mean(purities),
        "purity_max": max(purities),
        "purity_min": min(purities),
        "purity_var": statistics.variance(purities) if len(runs) > 1 else 0.0,
        "accuracy_mean": statistics.mean(run.accuracy for run in runs),
        "n_iter_mean": statistics.fmean(run.n_iter for run in runs),
        "seconds_mean": statistics.fmean(run.seconds for run in runs),
        "device": runs[0].device,
    }

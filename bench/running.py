"""Run the races: warm up, time us, then time each peer on the same rows."""

import contextlib
import hashlib
import math
import os
import platform
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import gpukmeans
from bench.cases import Case
from bench.data import first_rows
from bench.measure import best_of, timed
from bench.race import Problem, Race, Run, Skip
from bench.results import Entry, Row

_OURS = "gpukmeans"
_LIBRARIES = (
    "numpy",
    "numba",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "superkmeans",
    "opencv-python-headless",
)
# A peer is slow if it would take this long, and this many times as long as the best so far.
_SLOW_SECONDS, _SLOW_RATIO = 1.0, 3


def describe_machine(device: str, avx2: bool) -> str:
    library = f"{Path(gpukmeans.__file__).parent} on {device}{', held to AVX2' if avx2 else ''}"
    machine = f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}"
    versions = [
        f"{name} {found.version}"
        for name in _LIBRARIES
        for found in metadata.distributions(name=name)
    ]
    return ", ".join([library, machine, f"Python {platform.python_version()}", *versions])


def run(cases: list[Case], device: str, budget: float, with_peers: bool) -> Iterator[Row]:
    """Jobs may write files, so they run in a temporary folder."""
    warnings.simplefilter("ignore")  # Most fits are stopped early on purpose.
    shared: dict[tuple, list[Entry]] = {}

    def contend(case: Case) -> tuple[Entry, list[Entry]]:
        try:
            X, y = case.data.make(case.k) if case.data else (None, None)
            problem = Problem(X, y, case.k, device)
            race = case.job(problem)
            with mock.patch.dict(os.environ, GPUKMEANS_CPU="tuned"):  # Small jobs compile too.
                (race.warm_up or race.ours)()
        except Exception as error:
            return _failed(_OURS, error), []
        # Our time divides every ratio, so it gets more runs.
        ours = _enter(_OURS, lambda: race.ours, race, 3 * budget)
        if ours.problem or not with_peers:
            return ours, []
        key = case.data, case.k, race.share_peers or case.name
        if key not in shared:
            forecast = _forecast(case, problem) if race.skip_slow_peers else {}
            shared[key] = list(_enter_peers(race, forecast, budget))
        return ours, shared[key]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for case in cases:
            yield Row(case.name, case.title, case.target, case.rival, *contend(case))


def _enter_peers(race: Race, forecast: dict[str, float], budget: float) -> Iterator[Entry]:
    best = math.inf
    for name in sorted(race.peers, key=lambda name: forecast.get(name, 0)):
        if forecast.get(name, 0) > max(_SLOW_SECONDS, _SLOW_RATIO * best):
            yield Entry(name, problem=f"skipped: about {forecast[name]:.1f} s")
        else:
            entry = _enter(name, race.peers[name], race, budget)
            best = min(best, entry.seconds or math.inf)
            yield entry


def _enter(name: str, prepare: Callable[[], Run], race: Race, budget: float) -> Entry:
    try:
        seconds, answer = best_of(prepare(), budget)
        quality = {measure: float(value) for measure, value in race.quality(answer).items()}
    except Skip as reason:
        return Entry(name, problem=f"skipped: {reason}")
    except Exception as error:
        return _failed(name, error)
    return Entry(name, seconds, quality, _digest(answer))


def _failed(name: str, error: Exception) -> Entry:
    return Entry(name, problem=f"failed: {type(error).__name__}: {' '.join(str(error).split())}")


def _digest(answer: Any) -> str:
    """A hash of the values in the answer's arrays, whatever their types, or "" if it has none."""
    if isinstance(answer, np.ndarray | np.floating):
        values = np.ascontiguousarray(answer, np.float64).tobytes()
    elif isinstance(answer, list | tuple):
        values = "".join(map(_digest, answer)).encode()
    else:
        values = b""
    return hashlib.sha256(values).hexdigest()[:16] if values else ""


def _forecast(case: Case, problem: Problem) -> dict[str, float]:
    """Each peer's seconds, along the line through two small trials, which also warm it up."""
    n = problem.X.shape[0]
    few, more = (max(2 * case.k, size) for size in (n // 64, n // 8))
    if not few < more < n / 2:
        return {}
    small, large = (
        case.job(problem._replace(X=first_rows(problem.X, size))).peers for size in (few, more)
    )
    forecast = {}
    for name in large:
        with contextlib.suppress(Exception):  # The real run reports it.
            first, second = timed(small[name]()).seconds, timed(large[name]()).seconds
            forecast[name] = second + max(0, second - first) * (n - more) / (more - few)
    return forecast

"""Clocks and tables for every suite."""

import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from gpukmeans import devices

Result = TypeVar("Result")

# OpenMP and BLAS threads spin for a while after their work, and would slow the next contender.
_SETTLE_SECONDS = 0.2
_LIBRARIES = (
    "numpy",
    "numba",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "superkmeans",
    "opencv-python-headless",
)


class Timed(NamedTuple, Generic[Result]):
    seconds: float
    result: Result


class ProcessCost(NamedTuple):
    seconds: float
    peak_bytes: int | None
    output: str


def timed(work: Callable[[], Result]) -> Timed[Result]:
    time.sleep(_SETTLE_SECONDS)
    began = time.perf_counter()
    result = work()
    return Timed(time.perf_counter() - began, result)


def best_of(work: Callable[[], Result], budget: float) -> Timed[Result]:
    """The quickest of as many runs as begin within ``budget`` seconds."""
    best = timed(work)
    deadline = time.perf_counter() + budget - best.seconds
    while (began := time.perf_counter()) < deadline:
        work()
        best = Timed(min(best.seconds, time.perf_counter() - began), best.result)
    return best


def run_python(
    arguments: Sequence[str], environment: Mapping[str, str], folder: Path | None = None
) -> ProcessCost:
    """The wall time and the peak memory of a fresh Python process."""
    launcher = [sys.executable, str(Path(__file__).with_name("launch.py"))]
    report = subprocess.check_output(
        [*launcher, sys.executable, *arguments], env={**os.environ, **environment}, cwd=folder
    )
    return ProcessCost(**json.loads(report))


def ratio_range(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})"


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print Markdown, which reads well both on a terminal and in the docs."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = [header, *([str(row.get(name, "")) for name in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
    print("", title, "", *lines, sep="\n", flush=True)


def describe_machine() -> str:
    cpu = devices.survey().cpu
    versions = [
        f"{name} {found.version}"
        for name in _LIBRARIES
        for found in metadata.distributions(name=name)
    ]
    python = f"Python {platform.python_version()}"
    return ", ".join([cpu.name, f"{cpu.threads} threads", platform.system(), python, *versions])

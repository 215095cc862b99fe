"""Clocks, and the printing of tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# OpenMP and BLAS threads spin for a while after their work, and would slow the next contender.
_SETTLE_SECONDS = 0.2


class Timed(NamedTuple):
    seconds: float
    result: Any


class Process(NamedTuple):
    output: str
    peak_bytes: int | None


def timed(work: Callable[[], Any]) -> Timed:
    """Work that must leave its own start-up out times itself, and returns a ``Timed``."""
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    return result if isinstance(result, Timed) else Timed(seconds, result)


def best_of(work: Callable[[], Any], budget: float) -> Timed:
    """The first run's result, and the least time of the runs that begin within ``budget`` s."""
    time.sleep(_SETTLE_SECONDS)
    deadline = time.perf_counter() + budget
    seconds, result = timed(work)
    while time.perf_counter() < deadline:
        seconds = min(seconds, timed(work).seconds)
    return Timed(seconds, result)


def run_python(*arguments: str, **environment: str) -> Process:
    """Run a fresh Python, which imports the same gpukmeans as this one."""
    launcher = Path(__file__).with_name("launch.py")
    # A checkout must keep its bytecode, as the installed peers do.
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONDONTWRITEBYTECODE": ""}
    finished = subprocess.run(
        [sys.executable, launcher, sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return Process(**json.loads(finished.stdout))


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print Markdown, which reads well both on a terminal and in the docs."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = [header, *([str(row.get(name, "")) for name in header] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
    print("", title, "", *lines, sep="\n", flush=True)

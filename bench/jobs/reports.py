"""``cluster --report`` on a mixed table, beside the same command with ``--plot``."""

from functools import partial
from pathlib import Path

from bench.jobs.tables import customers
from bench.measure import run_python
from bench.race import Problem, Race


def report(problem: Problem) -> Race:
    customers(len(problem.X), problem.k)[0].to_csv("table.csv", index=False)
    command = f"-m gpukmeans_cli cluster table.csv -k {problem.k} --device {problem.device}"

    def write(option: str, name: str) -> int:
        run_python(*command.split(), option, name)
        return Path(name).stat().st_size

    return Race(
        partial(write, "--report", "report.html"),
        {"--plot": lambda: partial(write, "--plot", "overview.png")},
        lambda size: {"MB": size / 1e6},
    )

"""Check and time the CUDA backend on a real GPU, offline, and write a JSON report."""

import argparse
import collections
import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench.gpu.peers import PEERS
from bench.gpu.timings import against_targets
from bench.measure import print_table
from gpukmeans.backends.cuda.faults import SWITCH
from gpukmeans.backends.threads import thread_count

ROOT = Path(__file__).parents[2]
_SANITIZERS = "memcheck", "racecheck", "synccheck"
_TESTS = "tests/cuda/test_cuda_hard_cases.py"
_PROCESSES_FOR_CHECKS = min(8, max(1, thread_count() // 2))  # They mostly wait for compilers.


class Stage(NamedTuple):
    name: str
    share: int
    """Of the time. What a stage does not use goes to the later ones."""
    missing: str | None = None


def plan() -> list[Stage]:
    def absent(*modules: str) -> str | None:
        return next((name for name in modules if not importlib.util.find_spec(name)), None)

    no_sanitizer = None if shutil.which("compute-sanitizer") else "compute-sanitizer"
    return [
        Stage("machine", 3),
        Stage("main job", 6),
        Stage("tuned", 9),
        Stage("checks", 20),
        Stage("jobs", 10),
        Stage("hard cases", 3, absent("pytest")),
        *(Stage(peer, 5, absent(peer, "torch")) for peer in PEERS),
        Stage("plain", 4),
        # Last, since the child of a sanitizer that is stopped may run on and spoil a timing.
        *(Stage(tool, 3, no_sanitizer) for tool in _SANITIZERS),
    ]


def command_for(name: str, journal: Path, part: int, parts: int) -> list[str]:
    if name == "hard cases":  # The project's own options would need pytest-xdist.
        options = "-q", "-p", "no:cacheprovider", "-o", "addopts=--import-mode=importlib"
        return [sys.executable, "-m", "pytest", *options, _TESTS]
    command = [sys.executable, "-m", "bench.gpu.stage", name, str(journal), str(part), str(parts)]
    if name in _SANITIZERS:  # CuPy handles some calls' errors, and raises the others itself.
        options = "--tool", name, "--error-exitcode", "1", "--report-api-errors", "no"
        return ["compute-sanitizer", *options, *command]
    return command


def wait_for(processes: list[subprocess.Popen], deadline: float) -> str:
    codes = []
    try:
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                codes.append(process.wait(max(deadline - time.monotonic(), 0)))
    finally:
        for process in processes:
            process.kill()
            process.wait()
    return "failed" if any(codes) else "passed" if len(codes) == len(processes) else "out of time"


def run(name: str, seconds: float) -> tuple[dict, list[dict]]:
    """How the stage's processes ended, and the last word on each piece of its work."""
    environment = {
        **os.environ,
        SWITCH: "plain" if name == "plain" else "tuned",
        "PYTHONPATH": os.pathsep.join(str(ROOT / part) for part in (".", "cli", "data")),
        "GPUKMEANS_TEST_ON_HARDWARE": "1",
    }
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        log, count = Path(folder, "log"), _PROCESSES_FOR_CHECKS if name == "checks" else 1
        journals = [Path(folder, str(part)) for part in range(count)]
        with log.open("ab") as output:
            options = {"cwd": ROOT, "env": environment, "stdout": output, "stderr": output}
            processes = []
            for part, journal in enumerate(journals):
                journal.touch()
                processes.append(
                    subprocess.Popen(command_for(name, journal, part, count), **options)
                )
            status = wait_for(processes, deadline)
        # A journal's last line may have been cut short.
        lines = [line for journal in journals for line in journal.read_text().split("\n")[:-1]]
        records = {each["name"]: {"stage": name, **each} for each in map(json.loads, lines)}
        tail = log.read_text(errors="replace")[-4000:]
    counts = collections.Counter(each["status"] for each in records.values())
    outcome = {"status": "failed" if counts["failed"] else status, "work": counts, "log": tail}
    return outcome, list(records.values())


def summarize(report: dict) -> None:
    def shown(row: dict, *names: str) -> dict:
        values = {name: row.get(name) for name in names}
        return {
            n: f"{v:.4g}" if type(v) is float else v for n, v in values.items() if v is not None
        }

    records, figures = (
        report["records"],
        ("seconds", "seconds_with_upload", "cpu_seconds", "inertia"),
    )
    if timed := sorted((each for each in records if "seconds" in each), key=lambda r: r["name"]):
        print_table("Timings", [shown(each, "name", "stage", *figures) for each in timed])
        print_table("Targets for an H100", [shown(each, *each) for each in report["targets"]])
    for each in [each for each in records if "error" in each][:10]:
        print(f"{each['stage']}, {each['name']}: {each['error'][:300]}")


def main(arguments: list[str] | None = None) -> int:
    stages = plan()
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-report.json"))
    parser.add_argument("--seconds", type=float, default=540, help="the time for all the stages")
    parser.add_argument("--only", nargs="+", choices=[stage.name for stage in stages])
    options = parser.parse_args(arguments)
    deadline = time.monotonic() + options.seconds
    if options.only:
        stages = [stage for stage in stages if stage.name in ("machine", *options.only)]

    skipped = {s.name: {"status": f"skipped: no {s.missing}"} for s in stages if s.missing}
    report, stages = {"stages": skipped, "records": []}, [s for s in stages if not s.missing]
    for place, stage in enumerate(stages):
        began, shares = time.monotonic(), sum(later.share for later in stages[place:])
        outcome, records = run(stage.name, (deadline - began) * stage.share / shares)
        report["stages"][stage.name] = {**outcome, "seconds": time.monotonic() - began}
        report["records"] += records
        report["targets"] = list(against_targets(report["records"]))
        options.out.write_text(json.dumps(report, indent=1))
        print(f"{stage.name}: {outcome['status']} {dict(outcome['work'])}", flush=True)
        if stage.name == "machine" and outcome["status"] == "failed":
            break
    summarize(report)
    print(f"The report is in {options.out}.")
    # A peer that fails is no fault of ours.
    ours = [each["status"] for name, each in report["stages"].items() if name not in PEERS]
    return 1 if "failed" in ours else 2 if "out of time" in ours else 0


if __name__ == "__main__":
    sys.exit(main())

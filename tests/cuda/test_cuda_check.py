"""The GPU check's own machinery, so that no time on a real card is lost to it."""

import contextlib
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from bench.gpu import __main__ as command
from bench.gpu import cases, jobs, stage, timings
from gpukmeans import KMedians
from tests.cuda import checks


def test_a_timing_reaches_the_targets(gpu, monkeypatch):
    monkeypatch.setattr(timings, "_MOST_REPEATS", 1)
    name = cases.CASES[0].name
    record = timings.time_ours(cases.Case(name, partial(cases.blobs, 50, 16, 3, np.float16), 3, 2))
    assert record["repeatable"]
    assert record["data_bytes"] == 50 * 16 * 2
    records = [
        {"stage": "main job", "name": "gpukmeans cluster", "first_seconds": 6.0, "seconds": 2.0},
        {"stage": "tuned", "name": name, **record, "seconds": 0.005, "iterations": 50},
        {"stage": "torch", "name": name, "seconds": 0.05, "iterations": 100},
        {"stage": "cuml", "name": name, "seconds": 0.015, "iterations": 100},
    ]
    targets = list(timings.against_targets(records))
    assert [targets[place]["met"] for place in (0, 2, 4, 5)] == [False, True, None, False]
    assert (targets[5]["figure"], targets[5]["found"]) == ("speed-up over cuml", pytest.approx(1.5))
    command.summarize({"records": records, "targets": targets})


@pytest.mark.parametrize("job", jobs.JOBS, ids=lambda job: job.name)
def test_a_job_runs_on_the_cpu(job):
    """The emulator would take too long over their numbers of clusters."""
    rows = np.random.default_rng(0).normal(size=(4100, 3)).astype(np.float32)
    rows = rows[:600].reshape(2, 300, 3) if job.name == cases.CODEBOOKS.name else rows
    assert np.isfinite(job.run(rows, {"device": "cpu", "random_state": 0})).all()


def test_a_job_is_timed_on_both_devices_and_their_answers_must_agree(gpu, monkeypatch):
    monkeypatch.setattr(timings, "_MOST_REPEATS", 1)
    job = jobs.Job("fit", jobs._rows(30, 3), jobs._fit(KMedians, 2, init="random", n_init=1), 10)
    *_, target = timings.against_targets([{"stage": "jobs", "name": "fit", **jobs.time_job(job)}])
    assert (target["case"], target["target"]) == ("fit", 10)
    with pytest.raises(AssertionError, match="answers differ"):
        jobs.time_job(job._replace(run=lambda rows, settings: np.array(settings["device"])))


def test_a_failure_is_recorded_and_the_work_goes_on(gpu, tmp_path):
    work = [("bad", partial(checks.same, np.ones(1), np.zeros(1), "x")), *stage.work_of("machine")]
    stage.perform(work, journal := tmp_path / "journal")
    last = {each["name"]: each for each in map(json.loads, journal.read_text().splitlines())}
    assert last["bad"]["error"] == "AssertionError: x: 1 of 1 values differ"
    assert last["survey"]["gpus"][0]["problem"] is None


def test_the_check_of_large_offsets_holds_on_few_rows(gpu):
    checks.far_rows(64, 16)


def test_every_stage_has_work_with_distinct_names():
    for each in command.plan():
        names = [name for name, _ in stage.work_of(each.name)]
        assert 0 < len(names) == len(set(names))


@pytest.mark.parametrize("parts", [1, 3, 8])
def test_processes_share_all_the_checks(parts):
    work = stage.work_of("checks")
    assert [each for part in range(parts) for each in stage.share_of(work, part, parts)] == work


@pytest.mark.parametrize(
    ("scripts", "status"),
    [(["", ""], "passed"), (["", "input()"], "out of time"), (["input()", "1 / 0"], "failed")],
)
def test_a_stage_ends_as_its_worst_process(scripts, status):
    with contextlib.ExitStack() as stack:
        start = partial(subprocess.Popen, stdin=subprocess.PIPE)
        processes = [stack.enter_context(start([sys.executable, "-c", each])) for each in scripts]
        for script, process in zip(scripts, processes, strict=True):
            if script != "input()":
                process.wait()
        assert command.wait_for(processes, 0) == status
        assert None not in [process.returncode for process in processes]


def test_with_no_gpu_it_says_so_and_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    out = tmp_path / "report.json"
    assert command.main(["--out", str(out)]) == 1
    (record,) = json.loads(out.read_text())["records"]
    assert record["error"].startswith("DeviceError")


def test_a_stage_is_stopped_when_its_time_is_up():
    assert command.run("machine", 0.01)[0]["status"] == "out of time"

"""What only a real process can show: imports, signals, encodings and pipes."""

import os
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

LIST_IMPORTS = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"

DEFAULT_BACKEND = "import os; del os.environ['GPUKMEANS_CPU']"

# Like Numba's compiler at its worst, this fit never ends and swallows every exception.
STUBBORN_FIT = """
import time, gpukmeans
def fit(*_):
    while True:
        try:
            print("ready", flush=True)
            time.sleep(1000)
        except BaseException:
            pass
gpukmeans.KMeans.fit = fit
"""
STALLED_WRITE = """
import time, gpukmeans.files
def write(file):
    print("ready", flush=True)
    while True:
        time.sleep(0.01)
gpukmeans.files.centers_writer = lambda *_, **__: write
"""


@pytest.mark.parametrize("line", ["--help", "cluster --help", "--version"])
def test_help_imports_nothing_heavy(launch, line):
    finished = subprocess.run(launch(line, LIST_IMPORTS), capture_output=True, text=True)
    imported = set(finished.stderr.split())
    assert finished.returncode == 0
    assert "gpukmeans" in finished.stdout
    assert "typer" in imported
    assert not imported & {"numba", "scipy", "cupy", "matplotlib"}


def test_a_plain_run_imports_no_reader_of_tables_and_draws_nothing(launch):
    finished = subprocess.run(
        launch("cluster -n 500", LIST_IMPORTS), capture_output=True, text=True
    )
    assert finished.returncode == 0
    assert not set(finished.stderr.split()) & {"pandas", "pyarrow", "matplotlib", "PIL", "h5py"}


@pytest.mark.usefixtures("birds")
@pytest.mark.parametrize(
    "line",
    [
        "cluster birds.csv --labels kind",
        "predict m.npz birds.csv",
        "project birds.csv",
        "sweep birds.csv --labels kind --repeats 2",
    ],
)
def test_a_small_job_needs_no_numba_and_gives_the_tuned_result(launch, cli, line):
    def written(name):
        return pd.read_csv(name).drop(columns="seconds", errors="ignore")

    cli("cluster birds.csv -k 2 --save m.npz")
    cli(f"{line} --out tuned.csv")
    command = launch(f"{line} --out plain.csv", f"{LIST_IMPORTS}\n{DEFAULT_BACKEND}")
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not set(finished.stderr.split()) & {"numba", "scipy", "gpukmeans.demos"}
    # Only projections may differ at all, and they by rounding.
    rounding = (
        {"rtol": 1e-12, "atol": 1e-12} if line.startswith("project") else {"check_exact": True}
    )
    pd.testing.assert_frame_equal(written("plain.csv"), written("tuned.csv"), **rounding)


@posix_only
@pytest.mark.parametrize(
    ("stall", "signal_number"),
    [
        (STUBBORN_FIT, signal.SIGINT),
        (STALLED_WRITE, signal.SIGINT),
        (STALLED_WRITE, signal.SIGTERM),
    ],
    ids=["ctrl-c in a fit", "ctrl-c in a write", "terminated in a write"],
)
def test_a_signal_ends_the_command_and_leaves_earlier_files(launch, tmp_path, stall, signal_number):
    Path("labels.csv").write_text("earlier")
    # A test run in the background would pass on its deafness to Ctrl-C.
    before = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)\n{stall}"
    command = launch("cluster pairs.npy -k 2 --out labels.csv --centers centers.csv", before)
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            process.send_signal(signal_number)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 128 + signal_number
    assert err.endswith("Interrupted.\n")
    assert "Traceback" not in err
    assert Path("labels.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"pairs.npy", "labels.csv"}


def test_a_console_that_is_not_utf8_gets_escapes(launch, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    np.save("y.npy", ["é", "é", "猫", "猫"])
    out = subprocess.check_output(launch("cluster pairs.npy --labels y.npy")).decode("cp1252")
    assert "é" in out
    assert r"\u732b" in out


@posix_only
@pytest.mark.parametrize(("closed", "status"), [("stdout", 1), ("stderr", 0)])
def test_a_closed_pipe_costs_no_result_and_no_traceback(launch, closed, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        streams = {"stdout": PIPE, "stderr": PIPE, closed: pipe}
        finished = subprocess.run(launch("cluster pairs.npy -k 2 --out labels.npy"), **streams)
    assert finished.returncode == status
    assert b"Error" not in (finished.stderr or b"")
    assert len(np.load("labels.npy")) == 4

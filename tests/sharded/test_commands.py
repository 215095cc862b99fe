"""The command line on a real cluster, on loopback."""

import importlib.util
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import LocalCluster

from gpukmeans.support import dask_client
from gpukmeans_cli.app import run
from tests.samples import blobs
from tests.sharded.holdings import assert_nothing_is_held

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture(autouse=True)
def _files(running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("X.npy", X := blobs(300, 3, 3))
    np.save("y.npy", np.arange(300) % 3)
    zarr.create_array("X.zarr", data=X, chunks=(70, 3))
    frame = pd.DataFrame(X, columns=list("abc")).assign(name=[f"n{row}" for row in range(300)])
    frame.loc[4, "a"] = np.nan
    frame.to_parquet("X.parquet")


@pytest.fixture
def at(running):
    return f"--scheduler {running.scheduler.address}"


@pytest.fixture
def refusal(capsys):
    def refused(line):
        assert run(line.split()) == 1
        (message,) = re.findall("(?m)^Error: .*", capsys.readouterr().err)
        return message

    return refused


@pytest.mark.parametrize(
    ("data", "local"), [("X.zarr", "X.npy"), ("X.npy", "X.npy"), ("X.parquet", "X.parquet")]
)
def test_each_command_gives_the_local_result(data, local, at, running, capsys):
    def outcome(line):
        assert run([*line.split(), "--json", "--out", "out.csv"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["device"] == "cpu"
        return found | {"seconds": 0}, pd.read_csv("out.csv")

    for line in "cluster {} -k 3 --n-init 1 --save model.npz", "predict model.npz {}":
        ours, theirs = outcome(line.format(f"{data} {at}")), outcome(line.format(local))
        assert ours[0] == theirs[0]
        assert ours[1].equals(theirs[1])
    line = "project --method lda --labels y.npy"
    pd.testing.assert_frame_equal(outcome(f"{line} {data} {at}")[1], outcome(f"{line} {local}")[1])
    assert_nothing_is_held(running)


def test_a_scheduler_that_is_absent_or_has_no_workers(refusal, loopback, monkeypatch):
    monkeypatch.setattr(dask_client, "_CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(dask_client, "_WORKER_SECONDS", 0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It is ours, and never listens.
        line = f"cluster X.npy -k 2 --scheduler 127.0.0.1:{closed.getsockname()[1]}"
        assert "No Dask scheduler answers" in refusal(line)
    with LocalCluster(n_workers=0, **loopback) as idle:
        assert "no workers" in refusal(f"cluster X.npy -k 2 --scheduler {idle.scheduler_address}")


def test_what_a_cluster_cannot_take(refusal, at, monkeypatch):
    assert "Zarr, Parquet and .npy" in refusal(f"cluster mnist {at}")
    assert "one machine" in refusal(f"cluster X.npy -k 2 --method spectral {at}")
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "dask" and find(name))
    for line in f"cluster X.npy -k 2 {at}", "cluster X.zarr -k 2":
        assert "gpukmeans[dask]" in refusal(line)


def test_workers_that_lack_the_package_or_the_file(refusal, at, running):
    def hide_the_package():
        sys.hidden, sys.modules["gpukmeans"] = sys.modules.get("gpukmeans"), None

    def hide_files():
        sys.hidden, os.access = os.access, lambda *_: False

    line = f"cluster X.npy -k 2 {at}"
    running.run(lambda: importlib.import_module("gpukmeans").__name__)
    running.run(hide_the_package)
    lacks_package = refusal(line)
    running.run(lambda: sys.modules.update(gpukmeans=sys.hidden))
    running.run(hide_files)
    lacks_file = refusal(line)
    running.run(lambda: setattr(os, "access", sys.hidden))
    assert re.search("worker at .* lacks gpukmeans", lacks_package)
    assert re.search(r"worker at .* cannot read .*X\.npy", lacks_file)


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_leaves_nothing_on_the_workers(at, running):
    root = Path(__file__).parents[2]
    paths = os.pathsep.join(str(root / name) for name in (".", "cli", "data"))
    line = f"-m gpukmeans_cli cluster X.npy -k 9 --n-init 99999 --out out.csv {at}"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        env=os.environ | {"PYTHONPATH": paths},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            deadline = time.monotonic() + 120
            while process.poll() is None and "make_partition" not in str(list(running.who_has())):
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            err = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert (process.returncode, err.splitlines()[-1]) == (130, "Interrupted.")
    assert "Traceback" not in err
    assert not Path("out.csv").exists()
    assert_nothing_is_held(running)

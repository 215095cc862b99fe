"""What differs from one machine to the next: shells, pipes and limits on memory."""

import errno
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gpukmeans import InputError


def test_a_name_with_brackets_is_no_pattern(launch):
    np.save("run[1].npy", np.arange(7))
    np.save("run1.npy", np.arange(99))
    done = subprocess.run(launch("cluster run[1].npy -k 2"), capture_output=True, text=True)
    assert "Read 7 rows" in done.stderr


def test_a_pipe_that_its_reader_has_closed_ends_the_command_quietly(launch):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(launch("cluster pairs.npy -k 2 --out labels.npy"), **pipes) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1
    assert Path("labels.npy").exists()


def failing(monkeypatch, target, error, behind=None):
    def fail(*_, **__):
        raise error from behind

    monkeypatch.setattr(target, fail)


@pytest.mark.parametrize(
    ("error", "behind"),
    [
        (MemoryError(), None),
        (OSError(errno.ENOMEM, "Not enough space"), None),
        (InputError("It is damaged."), MemoryError()),
    ],
)
def test_running_out_of_memory_gets_a_cure_that_the_command_has(cli, monkeypatch, error, behind):
    failing(monkeypatch, "gpukmeans.segmentation.segment", error, behind)
    (message,) = cli("segment pairs.npy -k 2").messages
    assert message.startswith("Error: Out of memory. Scale the image down, or ")
    assert "-n" not in message


@pytest.mark.skipif(os.name != "posix", reason="needs ulimit")
@pytest.mark.parametrize(
    ("error", "behind"),
    [
        (RuntimeError("can't start new thread"), None),
        (OSError("Could not load a library"), OSError("failed to map segment from shared object")),
    ],
)
def test_under_a_limit_a_failed_mapping_is_want_of_memory(cli, monkeypatch, error, behind):
    failing(monkeypatch, "gpukmeans.KMeans.fit", error, behind)
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # So that it is undone afterwards.
    monkeypatch.setattr("resource.getrlimit", lambda _: (600 << 20,) * 2)
    assert cli("cluster pairs.npy -k 2").messages == [
        "Error: Out of memory. Take fewer rows with -n, or raise the limit of 600 MiB (ulimit -v)."
    ]


def test_a_bug_keeps_its_traceback(cli, monkeypatch):
    failing(monkeypatch, "gpukmeans.KMeans.fit", KeyError("bug"))
    with pytest.raises(KeyError):
        cli("cluster pairs.npy -k 2")

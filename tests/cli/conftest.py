import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from gpukmeans_cli.app import run

ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def messages(self):
        """Standard error without what was read, and the progress, which depends on the machine."""
        routine = re.compile(r"Read \d|Compiling|(?!Error|Note)[\w -]+: (.*, )?\d+ s$")
        return [line for line in self.err.splitlines() if not routine.match(line)]


@pytest.fixture(autouse=True)
def _folder_with_two_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gpukmeans.devices.install_hint", lambda: None)
    np.save("pairs.npy", np.array([0, 2, 10, 12], np.uint8))


@pytest.fixture
def birds():
    """Length parts the two kinds, whereas mass is large and says nothing. One row is empty."""
    Path("birds.csv").write_text(
        "id,name,length,mass,kind\n"
        "7,Ada,1,3000,wren\n3,=1+1,1.2,4000,wren\n9,北京,1.4,5000,wren\n"
        "4,Di,,,wren\n"
        "8,Ed,9,3000,crow\n2,Flo,9.2,4000,crow\n5,Gus,9.4,5000,crow\n",
        encoding="utf-8",
    )


@pytest.fixture
def cli(capsys):
    """Run a command line in this process."""

    def invoke(line, *more):
        status = run([*line.split(), *more])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture
def launch(monkeypatch):
    """The arguments that run a command line in a new process, after the Python in ``before``."""
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(str(ROOT / name) for name in (".", "cli", "data"))
    )

    def arguments(line, before=""):
        script = f"{before}\nimport runpy\nrunpy.run_module('gpukmeans_cli', run_name='__main__')"
        return [sys.executable, "-c", script, *line.split()]

    return arguments

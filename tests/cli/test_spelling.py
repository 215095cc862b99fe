"""The library's messages name Python parameters, and each command shows them as its options."""

import json
import warnings

import numpy as np
import pytest

from gpukmeans import ClusteringWarning, files
from gpukmeans.devices import Cpu, Survey
from gpukmeans.errors import Message, Parameter


@pytest.mark.parametrize(
    ("parameter", "option"),
    [
        (Parameter("header", False), "--no-header"),
        (Parameter("header", True), "--header"),
        (Parameter("missing", "mean"), "--missing mean"),
        (Parameter("sep", " "), "--sep ' '"),
        (Parameter("n_samples"), "-n"),
        (Parameter("random_state", 0), "--seed 0"),
        (Parameter("lazy", True), "--scheduler"),
        (Parameter("y"), "--labels"),
        (Parameter("X"), "pairs.npy"),
        (Parameter("shrinkage", 0.5), "shrinkage=0.5"),
    ],
)
def test_notes_and_warnings_name_options(cli, monkeypatch, parameter, option):
    read = files.read

    def read_and_remark(*arguments, **options):
        data = read(*arguments, **options)
        data.notes.append(Message("Column n_samples needs ", parameter, "."))
        warnings.warn(Message("Try ", parameter, "."), ClusteringWarning, stacklevel=1)
        return data

    monkeypatch.setattr(files, "read", read_and_remark)
    assert cli("cluster pairs.npy -k 2").messages == [
        f"Note: Try {option}.",
        f"Column n_samples needs {option}.",
    ]


def test_json_is_spelt_too(cli, monkeypatch):
    found = Survey(Cpu("x", 1), [], Message("Nothing can hold ", Parameter("X"), "."))
    monkeypatch.setattr("gpukmeans_cli.commands.devices.survey", lambda: found)
    assert json.loads(cli("devices --json").out)["problem"] == "Nothing can hold the data."


def test_a_path_that_looks_like_parameters_is_left_alone(cli):
    np.save("X n_init=3.npy", [0, 1, 2])
    assert cli("cluster -k 5", "X n_init=3.npy").messages == [
        "Error: -k 5 is more than the 3 rows of X n_init=3.npy. Ask for fewer clusters."
    ]


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("cluster pairs.npy -k 2 --n-init 0", "--n-init must"),
        ("sweep pairs.npy --labels pairs.npy -k 0", "-k must"),
        ("sweep pairs.npy --method best", "--method must"),
        ("bench pairs.npy -k 0", "-k must"),
        ("choose-k pairs.npy --range 2:3 --n-init 0", "--n-init must"),
        ("project pairs.npy --dims 2", "--dims 2, but"),
        ("demo ring -n 100", "-n does not apply"),
        ("predict pairs.npy pairs.npy --device gpu", "--device must"),
    ],
)
def test_each_command_spells_with_its_own_options(cli, line, start):
    assert cli(line).messages[-1].startswith(f"Error: {start}")

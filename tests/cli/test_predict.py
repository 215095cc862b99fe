import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpukmeans import KMeans

pytestmark = pytest.mark.usefixtures("birds")


@pytest.mark.parametrize(
    ("command", "data"),
    [
        ("cluster -k 2", "birds.csv"),
        ("cluster --features gradient", "mnist -n 100"),
        ("project", "birds.csv"),
    ],
)
def test_the_fitted_rows_get_what_the_fit_gave_them(cli, command, data):
    cli(f"{command} {data} --save m.npz --out fitted.csv")
    assert cli(f"predict m.npz {data} --out predicted.csv").status == 0
    assert Path("predicted.csv").read_bytes() == Path("fitted.csv").read_bytes()


def test_columns_are_matched_by_name_and_scaled_as_in_the_fit(cli):
    fitted = json.loads(cli("cluster birds.csv --labels kind --save m.npz --json").out)
    crow = fitted["majority_classes"].index("crow")
    Path("new.csv").write_text("Mass,age,length\n3000,1.5,8\n5000,2.5,9\n,3.5,10\n")
    report = json.loads(cli("predict m.npz new.csv --out out.npy --json").out)
    assert np.load("out.npy").tolist() == [crow] * 3
    assert (report["sizes"][crow], report["n_clusters"]) == (3, 2)


def test_a_model_from_python_finds_its_columns_too(cli):
    frame = pd.DataFrame({"mass": [4000, 4000], "length": [1.0, 9.0]})
    KMeans(2, init=frame.to_numpy()).fit(frame).save("m.npz")
    outcome = cli("predict m.npz birds.csv --out out.npy")
    assert np.load("out.npy").tolist() == [0, 0, 0, -1, 1, 1, 1]
    assert "Note" not in outcome.err
    assert "Leave out --columns" in cli("predict m.npz birds.csv --columns length,mass").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.npz birds.csv", "absent.npz does not exist"),
        ("birds.csv m.npz", "not a whole gpukmeans model"),
        ("m.npz other.csv", "no column 'mass'"),
        ("m.npz birds.csv --exclude mass", "Take it out of --exclude"),
        ("m.npz pairs.npy", "fitted on 2"),
        ("m.npz birds.csv --out birds.csv", "overwrite the input"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    cli("cluster birds.csv -k 2 --save m.npz")
    Path("other.csv").write_text("length,age\n1.5,2\n")
    outcome = cli(f"predict {arguments}")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.messages[-1]

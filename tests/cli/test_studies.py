import json
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread
from PIL import Image


def test_sweep_prints_a_record_for_each_size_and_method_and_writes_every_run(cli):
    line = "sweep --sizes 100,200 --repeats 3 --method kmeans,kmedians --init random"
    records = json.loads(cli(f"{line} --json --out runs.csv --plot runs.png").out)
    runs = pd.read_csv("runs.csv").groupby(["n_samples", "method"]).purity
    means = {(each["n_samples"], each["method"]): each["purity_mean"] for each in records}
    assert means == pytest.approx(runs.mean().to_dict())
    assert runs.size().tolist() == [3] * 4
    assert imread("runs.png").std() > 0
    assert f"{records[0]['purity_mean']:.2%}" in cli(line).out


def test_demo_runs_the_six_experiments_in_the_plane(cli):
    reports = json.loads(cli("demo --repeats 2 --out a/b --json").out)
    assert len(reports) == 6
    assert all(imread(f"a/b/{each['name']}.png").std() > 0 for each in reports)


def test_demo_digits_writes_tables_that_agree(cli):
    outcome = cli("demo digits -n 100 --repeats 4 --out here")
    summary, runs = (pd.read_csv(f"here/digits-{name}.csv") for name in ("summary", "runs"))
    assert summary.repeats.tolist() == [4, 3]
    means = runs.groupby(["n_samples", "method"], sort=False).purity.mean()
    assert sorted(summary.purity_mean) == pytest.approx(sorted(means))
    assert f"{summary.purity_mean[0]:.2%}" in outcome.out
    assert Path("here/digits-pca3d.png").exists()
    theirs, ours = pd.read_csv("here/digits-study.csv").to_dict("records")
    assert (theirs["purity_mean"], ours["purity_var"]) == (0.5814, summary.purity_var[0])
    assert "58.14%" in outcome.out


def test_demo_segment_takes_a_photograph_and_never_overwrites_it(cli):
    Image.radial_gradient("L").save("segment.png")
    assert "Medians, k=4" in cli("demo segment --image segment.png --out here").out
    assert "would overwrite the input" in cli("demo segment --image segment.png --out .").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep mnist-test --sizes 100,10001", "more than the 10,000 rows"),
        ("sweep --sizes 1k", "--sizes must be whole numbers"),
        ("sweep --plot missing/runs.png", "folder does not exist"),
        ("sweep --plot runs.csv", "End the name in .png"),
        ("sweep --out runs.npy", "End the name in .csv"),
        ("sweep --method spectral --tol 0", "--tol does not apply"),
        ("sweep pairs.npy", "--labels"),
        ("demo rings", "'ring-spectral'"),
        ("demo ring --image a.png", "--image does not apply"),
        ("demo digits --out pairs.npy", "Cannot make the folder"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, line, message):
    outcome = cli(line)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["pairs.npy"]

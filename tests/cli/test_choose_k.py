import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _three_groups(_folder_with_two_pairs):
    """In their own units, one column drowns the other."""
    rng = np.random.default_rng(0)
    groups = np.repeat([(0, 0), (0, 1), (1, 0)], 30, axis=0) + rng.normal(0, 0.05, (90, 2))
    np.savetxt("groups.csv", groups * [1, 1000], delimiter=",", header="a,b", comments="")


def test_a_table_is_standardised_scored_and_drawn(cli):
    done = cli("choose-k groups.csv --range 2:6 --plot k.png")
    assert done.out.splitlines()[2].count("*") == 3
    assert done.out.splitlines()[-1].startswith("Choose k=3")
    assert Path("k.png").read_bytes().startswith(b"\x89PNG")
    assert "k=2" in cli("choose-k groups.csv --range 2:6 --no-standardize").out


def test_json_has_null_for_a_score_that_is_undefined(cli):
    summary = json.loads(cli("choose-k groups.csv --range 1:5:2 --json").out)
    assert (summary["ks"], summary["best"], summary["silhouette"][0]) == ([1, 3, 5], 3, None)


@pytest.mark.parametrize("span", ["5", "5:2", "0:4", "2:9:0", "a:b"])
def test_bad_ranges(cli, span):
    done = cli(f"choose-k groups.csv --range {span}")
    assert (done.status, len(done.messages)) == (1, 1)
    assert "as in 2:15" in done.err


@pytest.mark.parametrize("span", ["2:5000", "2:99999999999999999999999"])
def test_a_huge_range_is_called_too_long(cli, span):
    done = cli(f"choose-k groups.csv --range {span}")
    assert done.status == 1
    assert "each below the 90 rows of groups.csv. End the range sooner." in done.err


def test_the_metric_reaches_the_fits_and_the_smallest_cluster_is_shown(cli):
    line = "choose-k groups.csv --range 2:4"
    plain, other = (json.loads(cli(f"{line} --json {o}").out) for o in ("", "--metric manhattan"))
    assert plain["smallest"][:2] == other["smallest"][:2] == [30, 30]
    assert plain["inertia"][1] < other["inertia"][1]
    assert cli(line).out.splitlines()[2].endswith("30 (33.3%)")
    assert "With kmedians, --metric" in cli(f"{line} --method kmedians --metric cosine").err

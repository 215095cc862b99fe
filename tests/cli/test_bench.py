import json
from pathlib import Path

import pytest

from tests import fake_gpu


def test_json_and_plot(cli):
    report = json.loads(
        cli("bench pairs.npy -k 2 --sizes 2,4 --device cpu --json --plot t.svg").out
    )
    assert [(each["n_samples"], each["inertia"]) for each in report["timings"]] == [(2, 0), (4, 4)]
    assert report["contenders"][0]["device"] == "cpu"
    assert "<svg" in Path("t.svg").read_text()


def test_a_cuda_card_has_its_own_columns(cli):
    fake_gpu.require_emulator()
    with fake_gpu.installed():
        lines = cli("bench pairs.npy -k 2 --repeats 1").out.splitlines()
    assert "Upload" in lines[-3]
    assert "cuda:0" in lines[-1]
    assert lines[-1].endswith("100.00%")


def test_with_no_cuda_driver_it_says_why(cli):
    with fake_gpu.installed(missing=["driver"]):
        done = cli("bench pairs.npy -k 2")
    assert done.status == 0
    assert "Upload" not in done.out
    assert "No GPU was timed" in done.err


@pytest.mark.parametrize(("sizes", "cause"), [("1k", "whole numbers"), ("9", "the 4 rows")])
def test_bad_sizes(cli, sizes, cause):
    done = cli(f"bench pairs.npy -k 2 --sizes {sizes}")
    assert done.status == 1
    assert cause in done.err

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(autouse=True)
def _grey_image(_folder_with_two_pairs):
    Image.fromarray(np.uint8([[0, 2], [100, 104]])).save("in.png")


def test_every_output(cli):
    done = cli("segment in.png -k 2 --out out.png --label-map map.npy --palette values.csv --json")
    summary = json.loads(done.out)
    assert (summary["palette"], summary["sizes"], summary["inertia"]) == ([1, 102], [2, 2], 10)
    with Image.open("out.png") as image:
        assert np.asarray(image.convert("L")).tolist() == [[1, 1], [102, 102]]
    assert np.load("map.npy").tolist() == [[0, 0], [1, 1]]
    assert Path("values.csv").read_text() == "grey\n1\n102\n"


def test_the_summary_and_the_note_on_jpeg(cli):
    done = cli("segment in.png -k 2 --method kmedians --out out.jpg")
    assert "4 grey levels" in done.out
    assert done.out.splitlines()[-1].split() == ["1", "102", "2", "50.0%"]
    assert "Note: JPEG blurs" in done.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in.png -k 2 --out in.png", "would overwrite the input"),
        ("in.png -k 2 --out out.xyz", "End the name in"),
        ("in.png -k 2 --out out.png --method best", "--method must be"),
        ("in.png -k 2 --out out.png --variable A", "--variable applies to"),
        ("pairs.npy -k 2 --out out.png", "not one image"),
    ],
)
def test_bad_input_writes_nothing(cli, line, cause):
    done = cli(f"segment {line}")
    assert (done.status, len(done.messages)) == (1, 1)
    assert cause in done.err
    assert not list(Path().glob("out.*"))


def test_the_summaries_of_colours_and_of_bands(cli):
    np.save("colours.npy", np.uint8([[[0, 0, 255, 255], [255, 128, 0, 255], [1, 2, 3, 0]]]))
    done = cli("segment colours.npy -k 2")
    assert "1 pixel, transparent or without data" in done.out
    assert done.out.splitlines()[-1].split() == ["1", "255", "128", "0", "#ff8000", "1", "50.0%"]
    summary = json.loads(cli("segment colours.npy -k 3 --no-alpha --json").out)
    assert (len(summary["bands"]), summary["n_left_out"], summary["hex"]) == (4, 0, None)
    assert "Band 4" in cli("segment colours.npy -k 3 --no-alpha").out

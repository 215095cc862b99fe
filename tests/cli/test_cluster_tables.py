import csv
import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("birds")


def test_a_table_is_standardised_unless_the_user_declines(cli):
    outcome = cli("cluster birds.csv --labels kind --json")
    report = json.loads(outcome.out)
    assert (report["ari"], report["standardized"]) == (1, True)
    assert np.allclose(sorted(report["centers"]), [[1.2, 4000], [9.2, 4000]])
    for said in "6 rows", "length, mass", "name (text)", "Left out 1 row", "--no-standardize":
        assert said in outcome.err
    plain = cli("cluster birds.csv --labels kind --json --no-standardize")
    assert json.loads(plain.out)["ari"] < 0.5
    assert "Standardised" not in plain.err


def test_out_has_a_line_for_each_input_row_with_its_cells_and_distance(cli):
    cli("cluster birds.csv -k 2 --out out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == list("7394825")
    assert [row["name"] for row in rows[1:3]] == ["'=1+1", "北京"]
    assert "".join(row["cluster"] or "-" for row in rows) in ("000-111", "111-000")
    assert list(rows[0]) == ["id", "name", "length", "mass", "kind", "cluster", "distance"]
    X = np.c_[[1, 1.2, 1.4, 9, 9.2, 9.4], [3000, 4000, 5000] * 2]
    assert float(rows[0]["distance"]) == pytest.approx(np.linalg.norm([0.2, 1000] / X.std(axis=0)))
    assert json.loads(cli("cluster out.csv -k 2 --json").out)["columns"] == ["length", "mass"]


def test_categories_logarithms_and_weights_reach_the_model(cli):
    line = "cluster birds.csv -k 2 --categories --log length --weights mass --missing drop"
    Path("birds.csv").write_text(
        Path("birds.csv").read_text("utf-8").replace("Di,,,", "Di,,9,"), "utf-8"
    )
    assert cli(f"{line} --centers c.csv --save m.npz --out a.csv").status == 0
    centres = sorted(
        csv.DictReader(Path("c.csv").read_text().splitlines()), key=lambda c: c["kind"]
    )
    assert [each["kind"] for each in centres] == ["crow", "wren"]
    mean = np.expm1(np.average(np.log1p([1, 1.2, 1.4]), weights=[3, 4, 5]))
    assert float(centres[1]["length"]) == pytest.approx(mean)
    cli("predict m.npz birds.csv --missing drop --out b.csv")
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert "Leave out --weights" in cli(f"{line} --method spectral").err


def test_written_centres_are_in_original_units_and_can_start_a_fit(cli):
    first = cli("cluster birds.csv -k 2 --centers c.npy --json")
    assert np.allclose(sorted(np.load("c.npy").tolist()), [[1.2, 4000], [9.2, 4000]])
    again = json.loads(cli("cluster birds.csv --init c.npy --json").out)
    assert again["n_iter"] == 1
    assert again["inertia"] == pytest.approx(json.loads(first.out)["inertia"])


def test_directions_are_shown_as_the_means_of_their_clusters(cli):
    report = json.loads(cli("cluster birds.csv -k 2 --metric cosine --json --out out.npy").out)
    labels = np.delete(np.load("out.npy"), 3)
    X = np.c_[[1, 1.2, 1.4, 9, 9.2, 9.4], [3000, 4000, 5000] * 2]
    assert np.allclose(report["means"], [X[labels == each].mean(axis=0) for each in (0, 1)])


@pytest.mark.parametrize(("metric", "key"), [("euclidean", "centers"), ("cosine", "means")])
def test_the_json_names_levels_and_dates(cli, metric, key):
    rows = ["1,a,2024-01-01", "2,a,2024-01-02", "3,c,2024-01-03"]
    rows += ["91,b,2025-01-01", "92,b,2025-01-02", "93,c,2025-01-03"]
    Path("t.csv").write_text("\n".join(["pay,plan,day", *rows]))
    command = f"cluster t.csv -k 2 --columns pay,plan,day --metric {metric} --json"
    assert sorted(json.loads(cli(command).out)[key]) == [
        [pytest.approx(2), "a", "2024-01-02"],
        [pytest.approx(92), "b", "2025-01-02"],
    ]


def test_the_reading_options_reach_the_reader(cli):
    Path("odd.txt").write_bytes("é|1,5|2|3\né|2,5||3\nè|8,5|9|3\nè|9,5|9|3\n".encode("cp1252"))
    options = "--sep | --decimal , --encoding cp1252 --no-header --columns 2-4 --exclude 4"
    report = json.loads(cli(f"cluster odd.txt {options} --labels 1 --missing drop --json").out)
    assert sorted(report["majority_classes"]) == ["è", "é"]
    assert np.allclose(sorted(report["centers"]), [[1.5, 2], [9, 9]])


def test_many_columns_and_clusters_stay_aligned_within_the_terminal(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    names = [f"消费水平{number}" for number in range(12)]
    X = np.random.default_rng(0).random((200, 12))
    np.savetxt("wide.csv", X, delimiter=",", header=",".join(names), comments="", encoding="utf-8")
    many = cli("cluster wide.csv -k 70").out.split("\n\n")[1]
    assert "20 largest of 70" in many
    table = cli("cluster wide.csv -k 4").out.split("\n\n")[2].splitlines()
    assert {line.split()[0] for line in table[1:]} == set(names)
    (width,) = {sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in table}
    assert width < 60


def test_centres_far_from_zero_are_told_apart(cli):
    Path("far.csv").write_text("t\n1700000000.01\n1700000000.03\n1700000000.51\n1700000000.53\n")
    out = cli("cluster far.csv -k 2").out
    assert "1,700,000,000.02" in out
    assert "1,700,000,000.52" in out


def test_out_lines_up_with_a_lone_column_that_has_a_blank_line(cli):
    Path("one.csv").write_text("x\n1\n2\n\n10\n11\n")
    cli("cluster one.csv -k 2 --out out.csv")
    lines = [line.split(",")[:2] for line in Path("out.csv").read_text().split()[1:]]
    assert [":".join(line) for line in lines] in (
        ["1:0", "2:0", ":", "10:1", "11:1"],
        ["1:1", "2:1", ":", "10:0", "11:0"],
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_standardising_leaves_no_trace_in_round_centres(cli, dtype):
    X = np.array([[1, -1, 0.25], [3, 1, 0.75], [100, 70, 7], [103, 72, 8], [106, 71, 8]], dtype)
    np.save("X.npy", X)
    cli("cluster X.npy -k 2 --standardize --centers c.npy")
    low, high = sorted(np.load("c.npy").tolist())
    assert (low, high[:2]) == ([2, 0, 0.5], [103, 71])
    assert high[2] == pytest.approx(23 / 3, rel=4 * float(np.finfo(dtype).eps), abs=0)


def test_written_directions_lie_among_their_clusters_and_can_start_a_fit(cli):
    X = np.repeat([[10, 500], [30, 100], [90, 900]], [90, 5, 5], axis=0)
    np.save("X.npy", X + np.random.default_rng(0).normal(0, [0.1, 1], X.shape))
    line = "cluster X.npy -k 3 --metric cosine --standardize --json"
    cli(f"{line} --centers c.npy")
    assert np.allclose(sorted(np.load("c.npy").tolist()), np.unique(X, axis=0), rtol=0.02)
    assert json.loads(cli(f"{line} --init c.npy").out)["n_iter"] == 1


def test_limits_on_size(cli):
    Path("stops.csv").write_text("x,work\n0,1\n1,1\n2,1\n3,1\n4,1\n20,2\n21,3\n")

    def sizes(options):
        return sorted(json.loads(cli(f"cluster stops.csv -k 2 --json {options}").out)["sizes"])

    assert sizes("--columns x") == [2, 5]
    for options in "--balanced", "--min-size 3", "--max-size 4 --method kmedians":
        assert sizes(f"--columns x {options}") == [3, 4]
    assert sizes("--weights work --balanced") == [2, 5]
    for options, said in [
        ("--max-size 3", "--max-size 3 cannot be met with 7 rows in 2 clusters"),
        ("--weights work --min-size 6", "The nearest that can is --min-size 5."),
        ("--balanced --max-size 4", "--balanced sets both limits"),
        ("--balanced --method spectral", "--balanced does not apply to spectral"),
        ("--min-size 2 --method minibatch", "--min-size does not apply to minibatch"),
    ]:
        assert said in cli(f"cluster stops.csv -k 2 {options}").err

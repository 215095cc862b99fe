import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def images(self):
        return [attributes["alt"] for tag, attributes in self.elements if tag == "img"]


@pytest.fixture(autouse=True)
def _without_kernels(monkeypatch):
    monkeypatch.setenv("GPUKMEANS_CPU", "plain")


@pytest.fixture
def table():
    """Two groups of 100, of which 44 and 11 have left, and 30 columns that say nothing."""
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 100)
    frame = pd.DataFrame(
        {f"noise {chr(97 + at % 26) * (1 + at // 26)}": rng.normal(size=200) for at in range(30)}
    )
    frame = frame.assign(
        id=[f"C{row}" for row in range(200)],
        income=rng.normal(30_000 + 50_000 * group, 3000),
        tenure=rng.normal(10 + 40 * group, 2),
        visits=rng.normal(3 + 9 * group),
        churn=np.where(np.arange(200) % 100 < 44 - 33 * group, "Yes", "No"),
    )
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.usefixtures("table")
def test_the_screen_is_short_and_shows_an_unused_outcome(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("cluster t.csv -k 2 --exclude churn").out.splitlines()
    assert len(lines) <= 35
    assert max(map(len, lines)) < 80
    (churn,) = (line.split()[1:] for line in lines if line.startswith("  churn"))
    assert (churn[0], sorted(churn[1:])) == ("28%", ["11%", "44%"])

    monkeypatch.setenv("COLUMNS", "30")
    assert "not clustered: churn: 44% (28%)" in cli("cluster t.csv -k 2 --exclude churn").out


def test_json_has_the_profiles_beside_the_centres(cli, table):
    found = json.loads(cli("cluster t.csv -k 2 --columns income,tenure --json").out)
    for each, center in zip(found["profiles"], found["centers"], strict=True):
        income = next(trait for trait in each["traits"] if trait["column"] == "income")
        assert [income["value"], income["overall"]] == pytest.approx(
            [center[0], table.income.mean()]
        )
        assert (each["share"], each["ids"]) == (0.5, table.id[each["rows"]].tolist())


def test_the_cure_for_outliers_works(cli, table):
    table.loc[7, "income"] = 900_000
    table.to_csv("t.csv", index=False)
    line = "cluster t.csv -k 2 --columns income --report r.html"
    (note,) = (each for each in cli(line).messages if each.startswith("Note"))
    assert "1 outlier: id C7, with income 900,000" in note
    assert "--log income" in note
    assert note.removeprefix("Note: ") in Page("r.html").texts
    assert "Note" not in cli(f"{line} --log income").err


def test_a_report_stands_alone_keeps_text_as_text_and_can_be_repeated(cli, table):
    name, level = "<b>pay</b> & 体重", '"><img src="x.png">'
    table = table.rename(columns={"income": name}).assign(plan=[level] * 100 + ["b"] * 100)
    table[[name, "tenure", "visits", "plan"]].to_csv("a b.csv", index=False)
    assert cli("cluster -k 2 --report r.html", "a b.csv").status == 0
    page = Page("r.html")
    assert {name, f"plan = {level}"} <= {*page.texts}
    assert not {"b", "script", "link"} & {tag for tag, _ in page.elements}
    sources = [each["src"] for _, each in page.elements if "src" in each]
    assert all(source.startswith("data:image/png;") for source in sources)
    assert [alt.split(",")[0] for alt in page.images()] == ["Projection", "Loadings", "Silhouettes"]

    first = Path("r.html").read_bytes()
    Path("r.html").unlink()
    (command,) = (text for text in page.texts if text.startswith("gpukmeans "))
    cli("", *shlex.split(command)[1:])
    assert Path("r.html").read_bytes() == first


def test_a_report_on_images_shows_their_members_and_stays_small(cli):
    np.save("photos.npy", np.random.default_rng(0).integers(0, 256, (200, 32, 32, 3), np.uint8))
    assert cli("cluster photos.npy -k 3 --features gradient --report r.html").status == 0
    assert Path("r.html").stat().st_size < 1e6
    assert Page("r.html").images()[0] == "Members of each cluster"


def test_sparse_rows_have_a_figure_and_a_report(cli):
    sparse.save_npz("s.npz", sparse.csr_array(np.eye(6).repeat(3, axis=0)))
    assert cli("cluster s.npz -k 2 --report r.html --plot p.png").status == 0
    assert Page("r.html").images()[0] == "Projection"


@pytest.mark.parametrize("k", [1, 4])
def test_a_report_needs_no_names_and_no_silhouettes(cli, k):
    assert cli(f"cluster pairs.npy -k {k} --report r.html").status == 0
    assert Page("r.html").images() == ["Projection"]


@pytest.mark.parametrize(("path", "cause"), [("r.pdf", ".html"), ("absent/r.html", "not exist")])
def test_a_reports_path_is_checked_first(cli, path, cause):
    outcome = cli(f"cluster pairs.npy -k 2 --report {path}")
    assert (outcome.status, "Read" in outcome.err) == (1, False)
    assert cause in outcome.err


def test_predict_shows_the_fitted_shares_and_names_a_column_in_cents(cli, table):
    cli("cluster t.csv -k 2 --columns income,tenure --save m.npz")
    table[::4][5:].to_csv("next.csv", index=False)
    outcome = cli("predict m.npz next.csv --out o.csv")
    shares = sorted(line.split()[2:] for line in outcome.out.splitlines()[-2:])
    assert shares == [["44.4%", "50.0%"], ["55.6%", "50.0%"]]
    assert "Note" not in outcome.err

    table.assign(income=table.income * 100).to_csv("next.csv", index=False)
    outcome = cli("predict m.npz next.csv --json")
    assert [each["column"] for each in json.loads(outcome.out)["drifted"]] == ["income"]
    assert f"income averages {table.income.mean() * 100:,.0f}" in outcome.messages[-1]

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA

pytestmark = pytest.mark.usefixtures("birds")


def test_pca_gives_the_points_and_shares_of_a_peer(cli):
    np.save("X.npy", X := np.random.default_rng(0).normal(size=(40, 5)) * [5, 4, 3, 2, 1])
    report = json.loads(cli("project X.npy --dims 3 --out points.npy --json").out)
    peer = PCA(3).fit(X)
    assert np.allclose(abs(np.load("points.npy")), abs(peer.transform(X)))
    assert np.allclose(report["explained_variance_ratio"], peer.explained_variance_ratio_)


def test_two_classes_give_one_axis_that_parts_them(cli):
    assert cli("project birds.csv --method lda --labels kind --out p.csv --plot p.svg").status == 0
    header, *lines = Path("p.csv").read_text("utf-8-sig").splitlines()
    assert header == "id,name,length,mass,kind,ld1"
    signs = "".join(line.split(",")[-1][:1].replace("-", "n") or "_" for line in lines)
    assert [sign == "n" for sign in signs] == [True] * 3 + [False] * 4
    assert "<svg" in Path("p.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method tsne", "--method must be 'pca' or 'lda'"),
        ("--method lda", "no known classes"),
        ("--method lda --labels kind -n 3", "only one class"),
        ("--dims 3", "--dims 3, but 6 rows and 2 features allow at most 2"),
        ("--features gradient", "need images"),
        ("--plot absent/a.png", "folder does not exist"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    outcome = cli(f"project birds.csv {arguments}")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.messages[-1]

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances

from gpukmeans import read
from gpukmeans.methods import Method
from tests.samples import blobs


@pytest.fixture
def _both_ways():
    X = np.maximum(blobs(60, 8, 3), 0)
    np.save("X.npy", X)
    np.save("y.npy", np.arange(60) % 3)
    sparse.save_npz("X.npz", sparse.csr_array(X))


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize("options", ["", "--metric cosine", "--method kmedians --columns 1,3,4"])
def test_sparse_rows_get_the_clusters_of_dense_ones(cli, options):
    assert cli(f"cluster X.npy -k 3 {options} --out dense.csv").status == 0
    assert cli(f"cluster X.npz -k 3 {options} --out sparse.csv --save model.npz").status == 0
    assert cli("predict model.npz X.npz --out later.csv").status == 0
    for name in "sparse.csv", "later.csv":
        assert pd.read_csv(name).equals(pd.read_csv("dense.csv"))


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_rows_have_the_distances_of_dense_ones(metric):
    method = Method("kmedians" if metric == "manhattan" else "kmeans")
    fit = method.fit(read("X.npz"), 3, metric=metric)
    X, centers = np.load("X.npy"), fit.model.cluster_centers_
    expected = pairwise_distances(X, centers, metric)[range(len(X)), fit.model.labels_]
    np.testing.assert_allclose(fit.distances(), expected, atol=1e-6)


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize(
    "line",
    [
        "cluster X.npz -k 3 --method spectral --out a.csv --plot a.png",
        "project X.npz --out a.csv",
        "choose-k X.npz --range 2:3",
        "sweep X.npz --labels y.npy --repeats 1",
    ],
)
def test_each_command_takes_sparse_rows_or_says_why_not(cli, line):
    assert cli(line).status == 0
    assert "is sparse, and --standardize needs dense rows" in cli(f"{line} --standardize").err


def test_a_model_reads_later_files_as_it_read_the_first(cli):
    genes = pd.DataFrame({"a": [1, 9.5], "b": [2, -999], "c": [9, 1.5], "d": [8, 2]}, ["p", "q"])
    genes.to_csv("first.csv")
    pd.DataFrame({"e": [-999, 1.5], "f": [1, 8.5]}, ["q", "p"]).to_csv("later.csv")
    found = cli("cluster first.csv -k 2 --transpose --na -999 --na ND --save m.npz --json")
    assert json.loads(found.out)["columns"] == ["p", "q"]
    assert cli("predict m.npz first.csv --out first.out").status == 0
    assert cli("predict m.npz later.csv --out later.out").status == 0
    first, later = (pd.read_csv(name, index_col="column") for name in ("first.out", "later.out"))
    assert later.cluster.tolist() == first.cluster[["b", "c"]].tolist()
    assert later.distance["e"] < 2

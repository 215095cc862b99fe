"""Spectral clustering with scikit-learn's keywords."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neighbors import kneighbors_graph

from gpukmeans import ClusteringWarning, InputError, SpectralClustering, metrics
from tests import fake_gpu
from tests.samples import blobs

MOONS, SIDES = make_moons(600, noise=0.06, random_state=0)


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize(
    ("affinity", "table"),
    [
        ("nearest_neighbors", MOONS),
        ("rbf", MOONS),
        ("precomputed", rbf_kernel(MOONS, gamma=60)),
        ("precomputed", kneighbors_graph(MOONS, 25)),
        ("precomputed_nearest_neighbors", euclidean_distances(MOONS)),
        ("precomputed_nearest_neighbors", kneighbors_graph(MOONS, 20, mode="distance")),
    ],
)
def test_each_affinity_parts_the_moons(affinity, table, assign_labels):
    before = table.copy()
    model = SpectralClustering(2, affinity=affinity, gamma=60, assign_labels=assign_labels)
    assert metrics.ari(SIDES, model.set_params(random_state=0).fit_predict(table)) == 1
    assert model.converged_
    assert not (table != before).sum()


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize"])
def test_gamma_gives_scikit_learns_clusters(assign_labels):
    X, params = blobs(300, 3, 4), {"gamma": 0.2, "assign_labels": assign_labels, "random_state": 0}
    theirs = cluster.SpectralClustering(4, **params).fit_predict(X)
    assert metrics.ari(theirs, SpectralClustering(4, **params).fit_predict(X)) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_cluster_qr_gives_scikit_learns_labels_where_no_clusters_stand_out(seed):
    X = np.random.default_rng(seed).uniform(0, 5, (200, 2))
    params = {"gamma": 2, "assign_labels": "cluster_qr", "random_state": 0}
    theirs = cluster.SpectralClustering(6, **params).fit_predict(X)
    assert (SpectralClustering(6, **params).fit_predict(X) == theirs).all()


@pytest.mark.parametrize("assign_labels", ["kmeans", "cluster_qr"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_nodes_with_no_link_take_no_cluster(store, assign_labels):
    sides = np.arange(300) % 2
    chances = np.where(sides[:, None] == sides, 0.2, 0.01)
    graph = np.pad(np.random.default_rng(0).random(chances.shape) < chances, (0, 40)) * 1.0
    model = SpectralClustering(2, affinity="precomputed", assign_labels=assign_labels)
    with pytest.warns(ClusteringWarning, match="40 rows with no link"):
        labels = model.set_params(random_state=0).fit_predict(store(graph))
    assert metrics.ari(sides, labels[:300]) == 1
    assert len(set(labels[300:])) == 1


def test_fewer_components_than_clusters():
    line = np.linspace(0, 1, 200)[:, None]
    labels = SpectralClustering(5, n_components=2, random_state=0).fit_predict(line)
    assert np.count_nonzero(np.diff(labels)) == 4


def test_a_given_graph_on_a_gpu():
    fake_gpu.require_emulator()
    X = blobs(40, 2, 2, spread=9)
    for affinity, table in ("rbf", X), ("precomputed", rbf_kernel(X)):
        model = SpectralClustering(2, affinity=affinity, n_init=1, random_state=0)
        expected = model.fit_predict(table)
        with fake_gpu.installed() as machine:
            assert metrics.ari(model.fit_predict(machine.cupy.asarray(table)), expected) == 1


@pytest.mark.parametrize(
    ("params", "table", "message"),
    [
        ({"affinity": "poly"}, MOONS, "affinity must be"),
        ({"affinity": "precomputed"}, MOONS, "square table"),
        ({"affinity": "precomputed"}, -np.eye(4), "Negative values"),
        ({"affinity": "precomputed_nearest_neighbors"}, sparse.eye_array(4), "Row 0"),
        ({"affinity": "rbf"}, np.zeros((30_000, 1)), "at most 23,170"),
        ({"assign_labels": "discretize", "n_components": 3}, MOONS, "Leave out n_components"),
    ],
)
def test_refusals(params, table, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(2, **params).fit(table)

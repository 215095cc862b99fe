import itertools
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from gpukmeans import ClusteringWarning, InputError, read
from gpukmeans.plots.choice import k_scores
from gpukmeans.workflows.choosing import Choice, choose_k
from tests import fake_gpu


def blobs(centers, size=30, spread=0.12):
    rows = np.repeat(np.array(centers, float), size, axis=0)
    return rows + np.random.default_rng(0).normal(0, spread, rows.shape)


FOUR = blobs([(0, 0), (0, 2), (2, 0), (2, 2)])


@pytest.mark.parametrize(("method", "metric"), [("kmeans", "l2"), ("kmedians", "l1")])
def test_scores_are_scikit_learns(method, metric):
    choice = choose_k(FOUR, range(2, 8), method=method)
    for place, k in enumerate(choice.ks):
        labels = choice.models[k].labels_
        assert choice.silhouette[place] == pytest.approx(
            silhouette_score(FOUR, labels, metric=metric)
        )
        assert choice.calinski_harabasz[place] == pytest.approx(
            calinski_harabasz_score(FOUR, labels)
        )
    assert choice.best == 4
    assert choice.recommendation == [
        "Choose k=4: the silhouette, Calinski-Harabasz and the elbow agree."
    ]


@pytest.mark.parametrize("seed", range(4))
def test_many_clusters_are_counted_from_any_seed(seed):
    grid = blobs(list(itertools.product(range(6), repeat=2)), spread=0.17)
    assert choose_k(grid, range(34, 39), random_state=seed).best == 36


def test_disagreement_is_told():
    choice = choose_k(blobs([(0, 0), (0, 2), (50, 0), (50, 2)]), range(2, 8))
    assert (choice.best, choice.picks["calinski_harabasz"], choice.agreed) == (2, 4, False)
    assert "disagree: Calinski-Harabasz prefers 4" in choice.recommendation[1]


def test_when_two_win_the_next_peak_is_named():
    choice = choose_k(blobs([(0, 0), (0, 2), (50, 0), (50, 2)]), range(2, 8))
    assert choice.next_best == 4
    assert "If two are too few, try k=4" in choice.recommendation[-1]


@pytest.mark.parametrize(
    ("silhouettes", "expected"),
    [
        ([0.5, 0.3, 0.4, 0.2, 0.35, 0.1], 4),
        ([0.37, 0.31, 0.30, 0.25, 0.255, 0.24], 4),  # The bump at 6 is noise.
        ([0.6, 0.45, 0.3, 0.42, 0.35, 0.3], 5),
        ([0.32, 0.24, 0.16, 0.15, 0.155, 0.13], 3),
        ([0.5, 0.21, 0.20, 0.19, 0.18, 0.17], None),
        ([0.3, 0.5, 0.2, 0.4, 0.2, 0.1], None),
    ],
)
def test_the_next_best_k(silhouettes, expected):
    scores = np.array(silhouettes)
    assert Choice(np.arange(2, 8), scores, scores, scores, None, 0, {}).next_best == expected


def test_cosine_scores_are_those_of_the_directions():
    X = (FOUR - 1) * np.random.default_rng(0).lognormal(size=(120, 1))
    choice = choose_k(X, [3, 4], metric="cosine")
    labels = choice.models[choice.best].labels_
    assert choice.silhouette[1] == pytest.approx(silhouette_score(X, labels, metric="cosine"))
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert choice.calinski_harabasz[1] == pytest.approx(calinski_harabasz_score(units, labels))


def test_a_data_set_is_prepared_and_weighted():
    frame = pd.DataFrame({"age": FOUR[:, 0], "income": FOUR[:, 1] * 1e4, "n": 3})
    plain, weighted = (choose_k(read(frame, **{o: "n"}), [2, 4]) for o in ("exclude", "weights"))
    assert plain.best == 4
    assert weighted.inertia[1] == pytest.approx(3 * plain.inertia[1])


def test_noise_has_no_elbow_and_weak_clusters():
    choice = choose_k(np.random.default_rng(0).normal(size=(300, 10)), range(2, 7))
    assert choice.elbow is None
    assert "overlap" in " ".join(choice.recommendation)


def test_a_range_that_is_too_short_is_told():
    assert "end of the range" in choose_k(FOUR, [2, 3, 4]).recommendation[-1]


def test_one_cluster_has_only_an_inertia():
    choice = choose_k(FOUR, [4, 1, 4, 2])
    assert choice.ks.tolist() == [1, 2, 4]
    assert choice.inertia[0] == pytest.approx(FOUR.var(axis=0).sum() * len(FOUR))
    assert np.isnan([choice.silhouette[0], choice.calinski_harabasz[0]]).all()


def test_a_sample_takes_in_a_cluster_that_it_missed():
    choice = choose_k(np.vstack([FOUR, [(900, 900)]]), [2], sample_size=10)
    assert choice.n_scored == 11
    assert choice.silhouette[0] > 0.8


def test_a_sample_weighs_each_cluster_by_its_full_size():
    X = np.vstack([blobs([(0, 0)], 2000), blobs([(50, 0), (0, 50), (50, 50)], 1)])
    choice = choose_k(X, [4], sample_size=10)
    assert choice.silhouette[0] == pytest.approx(
        silhouette_score(X, choice.models[4].labels_), abs=0.005
    )


def test_sparse_rows():
    assert choose_k(scipy.sparse.csr_array(FOUR), [3, 4, 5], sample_size=60, refine=False).best == 4


def test_the_range_stops_where_the_rows_do():
    with pytest.warns(ClusteringWarning, match="3 clusters fit the rows exactly"):
        assert choose_k([[0.1], [0.7], [5]] * 9).ks.tolist() == [2, 3]
    with pytest.warns(ClusteringWarning, match="no k above 3"):
        assert choose_k([[0], [1], [10], [11]]).best == 2


@pytest.mark.parametrize(
    ("X", "ks", "cause"),
    [
        (FOUR, 5, "range"),
        (FOUR, [], "k of 2 or more"),
        (FOUR, [1], "k of 2 or more"),
        (FOUR, [2.5], "whole number"),
        (FOUR, range(2, 10**12), "At most 1,000"),
        (np.ones((9, 2)), [2], "the same"),
    ],
)
def test_bad_input(X, ks, cause):
    with pytest.raises(InputError, match=cause):
        choose_k(X, ks)


def test_the_figure_shows_each_score_and_its_pick():
    choice = choose_k(FOUR, range(2, 7))
    scores = choice.inertia, choice.silhouette, choice.calinski_harabasz
    for ax, values in zip(k_scores(choice).axes, scores, strict=True):
        assert ax.get_title("left").endswith("k=4")
        np.testing.assert_array_equal(ax.lines[1].get_ydata(), values)


def test_cuda_rows_get_the_cpus_scores():
    fake_gpu.require_emulator()
    settings = {"ks": [2, 4], "sample_size": 50, "n_init": 1, "refine": False}
    with fake_gpu.installed() as machine:
        on_gpu = choose_k(machine.cupy.asarray(FOUR), **settings)
    on_cpu = choose_k(FOUR, **settings)
    assert on_gpu.models[4].device_ == "cuda:0"
    np.testing.assert_allclose(on_gpu.silhouette, on_cpu.silhouette)


def test_imports_are_light():
    script = (
        "import sys, gpukmeans.segmentation\n"
        "from gpukmeans.workflows import choosing, comparing\n"
        "print(sorted({'numba', 'scipy', 'PIL', 'matplotlib', 'cupy'} & {*sys.modules}))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"[]"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frames_column_of_text_is_named_with_the_cure(library):
    frame = pytest.importorskip(library).DataFrame({"age": [20, 21, 60, 61], "plan": [*"aabb"]})
    with pytest.raises(TypeError, match=r"Column 'plan' of X .* read\(frame, categories=True\)"):
        choose_k(frame, [2])
    assert choose_k(read(frame, categories=True), [2, 3]).best == 2

"""Each finding of the second study, over 40 draws of the points and of the start."""

import numpy as np
import pytest

from gpukmeans import demos


def scores(name):
    return demos.run(name, random_state=1).tables["scores"]


def test_strays_pull_the_centres_of_a_good_split():
    clean, with_strays = scores("groups")
    assert clean["score_min"] > 0.99
    assert clean["center_error"] < 0.01
    assert with_strays["center_error"] > 0.3


def test_outliers_wreck_the_split():
    clean, with_outliers = scores("outliers")
    assert clean["score_min"] > 0.9
    assert with_outliers["score_mean"] < 0.7


def test_medians_help_where_the_distance_alone_does_not():
    manhattan, medians = scores("medians")
    assert manhattan["score_mean"] < 0.7
    assert medians["score_mean"] > 0.85


@pytest.mark.parametrize("name", ["ring", "ring-medians"])
def test_centres_never_part_the_disc_from_the_ring(name):
    assert scores(name)[0]["score_max"] < 0.85


def test_spectral_clustering_always_does():
    assert scores("ring-spectral")[0]["score_min"] == 1


def test_means_lower_the_squared_error_and_medians_the_plain_one():
    three, means, medians = demos.run("segment").tables["scores"]
    assert [len(each["levels"]) for each in (three, means, medians)] == [3, 4, 4]
    assert means["error_rms"] < medians["error_rms"] < three["error_rms"]
    assert medians["error_mean"] < means["error_mean"]


def test_hidden_pixels_are_not_scored():
    grey = np.array([[0, 80, 160, 240, 33]], np.uint8)
    report = demos.run("segment", image=np.dstack([grey, 255 * (grey != 33).astype(np.uint8)]))
    assert report.tables["scores"][1]["error_rms"] == 0

import csv
import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.cluster import contingency_matrix

from gpukmeans import ClusteringWarning, InputError, KMeans, datasets, plots, progress, read
from gpukmeans.workflows.sweeping import sweep


@pytest.fixture(scope="module")
def digits():
    return datasets.load_mnist(1000)


@pytest.fixture(scope="module")
def study(digits):
    return sweep(*digits, sizes=[1000, 100], repeats=40, init="random", tol=0)


def test_the_means_are_within_four_points_of_the_study(study):
    means = {record["n_samples"]: record["purity_mean"] for record in study.summary()}
    assert means == pytest.approx({100: 0.5814, 1000: 0.5442}, abs=0.04)


def test_a_run_is_one_start_that_its_seed_repeats(digits, study):
    run, (X, y) = study.runs[7], digits
    model = KMeans(10, init="random", n_init=1, tol=0, random_state=run.seed).fit(X[:100])
    table = contingency_matrix(y[:100], model.labels_)
    assert (run.n_samples, run.n_iter, run.inertia) == (100, model.n_iter_, model.inertia_)
    assert run.purity == table.max(axis=0).sum() / 100
    assert run.majority_classes == tuple(table.argmax(axis=0))


def test_the_summary_agrees_with_the_file_of_runs(study):
    study.writer()(file := io.BytesIO())
    runs = pd.read_csv(io.BytesIO(file.getvalue())).groupby("n_samples")
    expected = runs.purity.agg(["mean", "max", "min", "var"]).assign(s=runs.seconds.mean())
    keys = ["purity_mean", "purity_max", "purity_min", "purity_var", "seconds_mean"]
    np.testing.assert_allclose(pd.DataFrame(study.summary())[keys], expected)
    assert (expected["var"] > 0).all()


def test_the_figure_shows_every_run(study):
    figure = plots.sweep(study)
    figure.savefig(io.BytesIO(), dpi=30)
    dots = [line.get_ydata() for line in figure.axes[0].lines if line.get_marker() == "o"]
    assert np.concatenate(dots).tolist() == [run.purity for run in study.runs]


def test_a_method_names_its_features_and_takes_its_own_parameters():
    data = read("mnist", n_samples=500)
    result = sweep(data, repeats=2, methods="kmeans,gradient+spectral", init="random")
    plain, improved = result.summary()
    assert improved["method"] == "gradient+spectral"
    assert improved["purity_min"] > plain["purity_max"]


def test_class_names_stay_text_in_the_file():
    result = sweep([[0], [1], [9], [10]], ["=a b", "=a b", "=é,", "=é,"], repeats=1)
    result.writer()(file := io.BytesIO())
    (line,) = csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig")))
    assert line["majority_classes"] in ("'=a b | =é,", "'=é, | =a b")


def test_rows_sorted_by_class_get_a_warning():
    with pytest.warns(ClusteringWarning, match="only 1 of the 2 classes"):
        sweep(np.arange(8.0)[:, None], np.arange(8) // 4, sizes=4, repeats=1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"sizes": [10, 21]}, "more than the 20 rows"),
        ({"sizes": [1]}, "too few rows for 2 clusters"),
        ({"sizes": [2.5]}, "whole number"),
        ({"repeats": 10**9}, "Ask for fewer"),
        ({"methods": "kmeans,gradient+spectral"}, "need images"),
        ({"methods": "kmeans,dbscan"}, "'dbscan'"),
        ({"n_neighbors": 5}, "does not apply"),
        ({"n_init": 5}, "one start"),
        ({"y": None}, "true classes"),
        ({"y": [0, 1]}, "2 entries"),
    ],
)
def test_bad_input_is_refused_before_the_first_run(params, message):
    events = []
    with progress.follow(events.append), pytest.raises(InputError, match=message):
        sweep(np.arange(40.0).reshape(20, 2), **{"y": np.arange(20) % 2} | params)
    assert "start" not in {event.stage for event in events}

import errno
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import gpukmeans
from gpukmeans import KMeans, datasets, devices, features, files, metrics, plots
from gpukmeans.errors import DeviceError, Parameter
from gpukmeans_cli.reading import FileOptions


def test_with_no_arguments_it_clusters_all_of_mnist(cli):
    status, out, _ = cli("cluster")
    facts, table = (part.splitlines() for part in out.split("\n\n"))
    assert status == 0
    assert [line.split()[0] for line in facts] == [
        *("Data", "Method", "Device", "Iterations", "Time", "Inertia"),
        *("Purity", "Accuracy", "NMI", "ARI"),
    ]
    assert 50 < float(re.search(r"Purity +([\d.]+)%", out)[1]) < 65
    assert "Majority digit" in table[0]
    sizes = [int(row.split()[1].replace(",", "")) for row in table[1:]]
    assert (len(sizes), sum(sizes)) == (10, 60_000)


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ("", {}),
        ("-k 4 --seed 7 --init random", {"n_clusters": 4, "random_state": 7, "init": "random"}),
        ("--init hierarchical --max-iter 0", {"init": "hierarchical", "max_iter": 0}),
        ("--no-refine", {"refine": False}),
        ("--n-init 3 --max-iter 2", {"n_init": 3, "max_iter": 2}),
        ("--tol 5", {"tol": 5}),
    ],
)
def test_json_reports_the_fit_that_the_library_makes(cli, options, parameters):
    report = json.loads(cli(f"cluster mnist-test -n 500 --device cpu --json {options}").out)
    X, y = datasets.load_mnist(500, "test")
    model = KMeans(**{"n_clusters": 10, "random_state": 0, "device": "cpu", **parameters}).fit(X)
    table = metrics.contingency(y, model.labels_)
    assert report.pop("seconds") > 0
    assert report == {
        "n_samples": 500,
        "n_features": 784,
        "n_clusters": model.n_clusters,
        "method": "kmeans",
        "features": "raw",
        "metric": "euclidean",
        "standardized": False,
        "device": "cpu",
        "inertia": model.inertia_,
        "n_iter": model.n_iter_,
        "converged": model.converged_,
        "sizes": np.bincount(model.labels_).tolist(),
        "majority_classes": table.dense().argmax(axis=0).tolist(),
        "majority_counts": table.dense().max(axis=0).tolist(),
        **metrics.scores(table),
    }


@pytest.mark.parametrize(
    ("options", "name", "parameters"),
    [
        ("--method kmedians", "KMedians", {}),
        ("--method minibatch --batch-size 50", "MiniBatchKMeans", {"batch_size": 50}),
        ("--metric cosine --refine", "KMeans", {"metric": "cosine", "refine": True}),
        (
            "--method spectral --features gradient --neighbors 6",
            "SpectralClustering",
            {"n_neighbors": 6},
        ),
    ],
)
def test_each_method_gives_the_labels_of_its_estimator(cli, options, name, parameters):
    assert cli(f"cluster -n 200 --out labels.npy {options}").status == 0
    X, _ = datasets.load_mnist(200)
    X = features.gradient(X.reshape(-1, 28, 28)) if "gradient" in options else X
    model = getattr(gpukmeans, name)(10, random_state=0, **parameters)
    assert np.array_equal(np.load("labels.npy"), model.fit(X).labels_)


def test_the_hint_after_a_plain_run_on_images_is_a_command_that_does_better(cli):
    plain = cli("cluster mnist-test -n 300 -k 12 --json")
    (hint,) = plain.messages
    better = cli("", *shlex.split(hint.split(": gpukmeans ")[1]), "--json")
    before, after = json.loads(plain.out), json.loads(better.out)
    assert (after["n_samples"], after["n_clusters"]) == (300, 12)
    assert after["purity"] > before["purity"]
    assert "does better" not in better.err


@pytest.mark.parametrize(("kind", "has_costs"), [("convergence", True), ("sizes", False)])
def test_costs_are_measured_only_for_a_plot_that_shows_them(cli, monkeypatch, kind, has_costs):
    drawn, draw = [], plots.draw
    monkeypatch.setattr(plots, "draw", lambda *given: drawn.append(given) or draw(*given))
    assert cli(f"cluster pairs.npy -k 2 --plot a.png --plot-kind {kind}").status == 0
    ((name, clustering),) = drawn
    assert (name, bool(clustering.events)) == (kind, has_costs)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_given_centres_set_k_and_the_results_are_written(cli):
    np.save("start.npy", [12, 0])
    outcome = cli("cluster pairs.npy --init start.npy --out labels.csv --centers centers.npy")
    assert outcome.messages == ["Wrote labels.csv", "Wrote centers.npy"]
    assert "Purity" not in outcome.out
    assert Path("labels.csv").read_text() == "cluster\n1\n1\n0\n0\n"
    assert np.load("centers.npy").tolist() == [[11], [1]]


def test_class_names_are_shown_as_plain_text(cli):
    np.save("y.npy", ["[bold]a[/]"] * 2 + ["\x1b[2J\nb"] * 2)
    out = cli("cluster pairs.npy --labels y.npy").out
    assert "[bold]a[/]" in out
    assert r"\x1b[2J\nb" in out
    assert "\x1b" not in out


def test_too_few_distinct_rows_give_a_note_and_empty_clusters(cli):
    np.save("twins.npy", np.array([3, 3, 8, 8], np.uint8))
    outcome = cli("cluster twins.npy -k 3 --labels twins.npy")
    assert outcome.status == 0
    (note,) = outcome.messages
    assert re.match("Note: .*2 distinct", note)
    assert re.search(r" 0 +- +-$", outcome.out, re.MULTILINE)


def test_stopping_early_gives_a_note(cli):
    outcome = cli("cluster -n 500 --max-iter 1")
    assert "not converged" in outcome.out
    assert "--max-iter 1" in outcome.messages[0]


def test_a_driver_without_cupy_gives_one_line(cli, monkeypatch):
    monkeypatch.setattr(devices, "install_hint", lambda: "Install CuPy.")
    assert cli("cluster pairs.npy -k 2").messages == ["Note: Install CuPy."]
    assert cli("cluster pairs.npy -k 2 --device cpu").messages == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("n_clusters.npy -k 2", r"n_clusters\.npy does not exist"),
        ("pairs.npy", "Give it with -k.*choose-k"),
        ("pairs.npy -k 5", "-k 5 .* 4"),
        ("pairs.npy -k 0", "-k must"),
        ("pairs.npy -k 2 -n 5", "5 rows .* has 4"),
        ("pairs.npy -k 2 --init tol", "--init must .*'tol'"),
        ("pairs.npy -k 2 --init pairs.npy", "--init has shape"),
        ("pairs.npy -k 2 --n-init many", "--n-init must"),
        ("pairs.npy -k 2 --max-iter -1", "--max-iter must"),
        ("pairs.npy -k 2 --tol nan", "--tol must"),
        ("pairs.npy -k 2 --device gpu", "--device must"),
        ("gap.npy -k 2", r"gap\.npy has infinity at row 2, column 0"),
        ("nan.npy -k 2", r"nan\.npy has NaN at row 2, column 0.*--missing"),
        ("pairs.npy -k 2 --features gradient", "need images"),
        ("pairs.npy -k 2 --plot a.png --plot-kind mosaic", "needs images"),
        ("pairs.npy -k 2 --plot a.png --plot-kind table", "needs true classes"),
        ("pairs.npy -k 2 --plot a.png --plot-kind convergence --method minibatch", "no cost"),
        ("pairs.npy -k 2 --plot a.png --plot-kind convergence --max-iter 0", "no cost"),
        ("gap.npy --labels pairs.npy", "4 labels.* 5 rows"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    np.save("gap.npy", [0, 1, np.inf, 9, 10])
    np.save("nan.npy", [0, 1, np.nan, 9, 10])
    outcome = cli(f"cluster {arguments}")
    assert (outcome.status, outcome.out) == (1, "")
    (line,) = outcome.messages
    assert re.match(f"Error: .*{message}", line)


@pytest.mark.parametrize("arguments", ["-k two", "--seed -1", "--colour"])
def test_a_malformed_option_is_named(cli, arguments):
    status, _, err = cli(f"cluster {arguments}")
    assert status == 2
    assert arguments.split()[0] in err.splitlines()[-1]


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out absent/labels.csv", "folder does not exist"),
        ("--centers .", "is a folder"),
        ("--out labels.xls", ".csv, .xlsx, .parquet or .npy"),
        ("--out pairs.npy", "overwrite the input"),
        ("--labels y.npy --out y.npy", "overwrite the input"),
        ("--init start.npy --centers start.npy", "overwrite the input"),
        ("--out a.csv --centers ./a.csv", "overwrite the other output"),
        ("--save pairs.npy", "overwrite the input"),
        ("--plot absent/a.png", "folder does not exist"),
        ("--plot a.csv", ".png, .svg or .pdf"),
        ("--plot-kind pca", "Add --plot"),
        ("--plot a.png --plot-kind pie", "--plot-kind must be"),
        ("--method dbscan", "--method must be"),
        ("--features hog", "--features must be"),
        ("--method gradient+kmeans --features raw", "cannot have --features raw"),
        ("--method spectral --save m.npz", "no model to save"),
        ("--method spectral --centers c.csv", "no centres"),
        ("--method spectral --scheduler absent", "runs on one machine"),
        ("--method spectral --metric cosine", "--metric does not apply to spectral"),
        ("--method spectral --refine", "--refine does not apply to spectral"),
        ("--method spectral --max-iter 5", "--max-iter does not apply to spectral"),
        ("--neighbors 5", "--neighbors does not apply to kmeans"),
        ("--method kmedians --metric cosine", "With kmedians, --metric must be"),
        ("--init y.npy --n-init 3", "Leave out --n-init"),
        ("--tol -1", "--tol must"),
        ("--device cuda", "No GPU. Use --device cpu."),
    ],
)
def test_outputs_and_the_device_are_checked_before_loading(cli, monkeypatch, arguments, message):
    np.save("y.npy", [0, 0, 1, 1])
    monkeypatch.setattr(FileOptions, "read", raising(AssertionError("loaded too soon")))
    monkeypatch.setattr(
        devices, "check", raising(DeviceError("No GPU. Use ", Parameter("device", "cpu"), "."))
    )
    outcome = cli(f"cluster pairs.npy -k 2 {arguments}")
    assert outcome.status == 1
    assert message in outcome.err


def test_a_full_disk_leaves_every_earlier_output(cli, monkeypatch, tmp_path):
    Path("labels.csv").write_text("earlier")
    full = OSError(errno.ENOSPC, "No space left")
    monkeypatch.setattr(files, "centers_writer", lambda *_, **__: raising(full))
    outcome = cli("cluster pairs.npy -k 2 --out labels.csv --centers centers.csv")
    assert outcome.status == 1
    assert "centers.csv: No space left" in outcome.err
    assert Path("labels.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"pairs.npy", "labels.csv"}


def test_running_out_of_memory_gets_a_cure(cli, monkeypatch):
    monkeypatch.setattr(KMeans, "fit", raising(MemoryError()))
    assert cli("cluster pairs.npy -k 2").messages[0].startswith("Error: Out of memory. Take fewer")

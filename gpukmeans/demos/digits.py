"""The study of handwritten digits, with its settings, beside the method that does better."""

from typing import Any

from gpukmeans import plots, progress
from gpukmeans.demos.report import Report
from gpukmeans.files import Dataset, read
from gpukmeans.files.records import Record
from gpukmeans.inputs.parameters import Seed
from gpukmeans.methods import Method
from gpukmeans.plots.centers import draw_centers
from gpukmeans.plots.counts import draw_table
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import styled
from gpukmeans.workflows.sweeping import Sweep, sweep

# The mean, best and worst purity that the study reports for its 100 runs, and their variance.
STUDY = {
    100: (0.5814, 0.6800, 0.4500, 0.0030),
    1000: (0.5442, 0.6281, 0.4611, 0.0020),
    3000: (0.5735, 0.6257, 0.5013, 0.0008),
    5000: (0.5672, 0.6290, 0.5038, 0.0009),
    7000: (0.5617, 0.6257, 0.5260, 0.0008),
    9000: (0.5655, 0.5904, 0.5477, 0.0007),
    11_000: (0.5588, 0.5869, 0.5230, 0.0005),
}
SETTINGS = {"init": "random", "tol": 0, "max_iter": 1000}

_METHODS = {"kmeans": "K-means on pixels", "gradient+spectral": "Spectral clustering on gradients"}
# The better method is slower, and barely varies from run to run.
_MOST_IMPROVED_RUNS = 3


def run_digits(
    *,
    repeats: int = 100,
    n_samples: int | None = None,
    random_state: Seed = 0,
    device: str = "auto",
) -> Report:
    """``repeats`` runs at each of the study's sizes up to ``n_samples``, or one at that size."""
    data = read("mnist", n_samples=n_samples)
    sizes = [size for size in STUDY if size <= len(data.X)]
    common: dict[str, Any] = {"random_state": random_state, "device": device}
    runs, results = [], []
    for name, count in zip(_METHODS, (repeats, min(repeats, _MOST_IMPROVED_RUNS)), strict=True):
        params = common | Method.parse(name).applicable(SETTINGS)
        if sizes:
            runs += sweep(data, sizes=sizes, repeats=count, methods=name, **params).runs
        if len(data.X) not in sizes:
            runs += sweep(data, repeats=1, methods=name, **params).runs
        results.append(_for_pictures(data, name, params | {"random_state": runs[-1].seed}))

    swept, (plain, improved) = Sweep(runs), results
    single = [group[0]._asdict() for group in swept.groups().values()]
    figures = {
        "inputs": plots.images(data.X, data.image_shape, title="The first images of MNIST"),
        "sweep": plots.sweep(swept, "Ten clusters of the first images of MNIST"),
        **{kind: plots.draw(kind, plain) for kind in ("overview", "mosaic", "pca", "pca3d", "lda")},
        "improved": plots.mosaic(improved),
    }
    return Report(
        "digits",
        "Ten clusters of the first images of MNIST: all runs, the first of each size, the study",
        {"summary": swept.summary(), "single": single, "study": _beside_the_study(swept)},
        _comparison(results),
        figures,
        {"runs.csv": swept.writer()},
    )


def _beside_the_study(swept: Sweep) -> list[Record]:
    figures = ("purity_mean", "purity_max", "purity_min", "purity_var")
    records: list[Record] = []
    for ours in swept.summary():
        if ours["method"] == "kmeans" and (size := ours["n_samples"]) in STUDY:
            theirs = {
                "n_samples": size,
                "repeats": 100,
                **dict(zip(figures, STUDY[size], strict=True)),
            }
            records.append({"case": "The study", **theirs})
            records.append({"case": "gpukmeans", **{name: ours[name] for name in theirs}})
    return records


def _for_pictures(data: Dataset, name: str, params: dict[str, Any]) -> plots.Clustering:
    """The last run again, since a sweep keeps no labels."""
    method = Method.parse(name)
    with progress.muted():
        model = method.fit(data, **method.applicable(params | {"n_init": 1})).model
    return plots.Clustering(
        data.X,
        model.labels_,
        data.y,
        centers=getattr(model, "cluster_centers_", None),
        image_shape=data.image_shape,
        title=f"{_METHODS[name]}, {len(data.X):,} digits",
        device=params["device"],
    )


@styled()
def _comparison(results: list[plots.Clustering]) -> Figure:
    figure = new_figure(11, 6.9)
    halves: Any = figure.subfigures(1, 2, wspace=0.04)
    for half, result in zip(halves, results, strict=True):
        above, below = half.subplots(2, 1, height_ratios=[1, 1.1])
        half.suptitle(result.title, size=12)
        draw_centers(above, result)
        if result.classes is not None:
            draw_table(below, result.classes, result.clusters)
    return figure

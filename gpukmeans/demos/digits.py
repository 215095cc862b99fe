"""The study of handwritten digits, with its settings, beside the method that does better."""

from typing import Any

from gpukmeans import plots, progress
from gpukmeans.demos.report import Report
from gpukmeans.files import Dataset, read
from gpukmeans.inputs.parameters import Seed
from gpukmeans.methods import Method
from gpukmeans.plots.centers import draw_centers
from gpukmeans.plots.counts import draw_table
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import styled
from gpukmeans.workflows.sweeping import Sweep, sweep

SIZES = (100, 1000, 3000, 5000, 7000, 9000, 11_000)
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
    """``repeats`` runs at each of the study's sizes, and one on all ``n_samples`` images."""
    data = read("mnist", n_samples=n_samples)
    sizes = [size for size in SIZES if size < len(data.X)]
    common: dict[str, Any] = {"random_state": random_state, "device": device}
    runs, results = [], []
    for name, count in zip(_METHODS, (repeats, min(repeats, _MOST_IMPROVED_RUNS)), strict=True):
        params = common | Method.parse(name).applicable(SETTINGS)
        if sizes:
            runs += sweep(data, sizes=sizes, repeats=count, methods=name, **params).runs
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
        "Ten clusters of the first images of MNIST: all runs, then the first at each size",
        {"summary": swept.summary(), "single": single},
        _comparison(results),
        figures,
        {"runs.csv": swept.writer()},
    )


def _for_pictures(data: Dataset, name: str, params: dict[str, Any]) -> plots.Clustering:
    """The last run again, since a sweep keeps no labels and does not stop to measure costs."""
    method, events = Method.parse(name), list[progress.Event]()
    with progress.muted(), progress.follow(events.append, costs=True):
        model = method.fit(data, **method.applicable(params | {"n_init": 1})).model
    return plots.Clustering(
        data.X,
        model.labels_,
        data.y,
        centers=getattr(model, "cluster_centers_", None),
        image_shape=data.image_shape,
        events=events,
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

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from gpukmeans import files, plots
from gpukmeans.backends import deferral
from gpukmeans.errors import InputError
from gpukmeans.estimators.preparation import FEATURES
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset
from gpukmeans.inputs.parameters import one_of
from gpukmeans.methods import PROJECTIONS, projected_points
from gpukmeans.support.atomic import Writer
from gpukmeans_cli import options, projection_summary, summary
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.results import write_and_show
from gpukmeans_cli.watching import watch

MethodName = Annotated[
    str,
    Option(
        "--method",
        metavar="NAME",
        help=" ".join(f"{name} {each.purpose}." for name, each in PROJECTIONS.items()),
    ),
]
Dims = Annotated[
    int | None,
    Option("--dims", metavar="N", min=1, help="How many axes. By default 2, if there can be 2."),
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FILE",
        help="Write each row with its point (.csv, .xlsx, .parquet or .npy).",
    ),
]


def project(
    data: options.Data = options.DEFAULT_DATA,
    *,
    method: MethodName = "pca",
    n_components: Dims = None,
    features: options.Features = None,
    out: Out = None,
    save: options.Save = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    reading: Reading,
) -> None:
    """Project rows onto a few axes, by PCA or LDA."""
    projection = PROJECTIONS[one_of("method", method, PROJECTIONS)]
    preparation = reading.preparation(one_of("features", features or "raw", FEATURES))
    if out:
        files.check_table_name(out)
    if plot:
        plots.check_path(plot)
    reading.check_outputs(data, [out, save, plot])

    def run(dataset: Dataset) -> tuple[Any, Any]:
        most = _class_count(dataset, method) - 1 if projection.needs_classes else dataset.X.shape[0]
        rows = preparation.fit_transform(dataset)
        model = projection.estimator(n_components or min(2, most, rows.shape[1]), device=device)
        model.fit(rows, dataset.y)
        return model, projected_points(model, rows) if out or plot else None

    with options.running_on(device, scheduler):
        dataset = reading.read(data, lazy=scheduler is not None)
        deferral.expect_products(dataset.X.size)
        began = time.perf_counter()
        model, points = watch("Projecting", lambda: run(dataset))
        reading.tell_of(preparation)
        found: summary.Summary = summary.of_rows(dataset, time.perf_counter() - began) | {
            "method": method,
            "features": preparation.features,
            "standardized": preparation.scale_ is not None,
            "device": model.device_,
            **projection_summary.of_axes(model),
        }

        writers = []
        if out:
            writers.append((out, files.points_writer(out, points, found["axes"], dataset)))
    if save:
        writers.append((save, Prepared(model, preparation).writer()))
    if plot:
        writers.append((plot, watch("Drawing", lambda: _figure(plot, points, dataset, found))))
    text = [*summary.facts(found, dataset.source), "", *projection_summary.axis_table(found)]
    write_and_show(writers, found, text, as_json)


def _class_count(dataset: Dataset, method: str) -> int:
    if dataset.y is None or (n_classes := len(np.unique(dataset.y))) == 1:
        held = "no known classes" if dataset.y is None else "only one class"
        raise InputError(
            f"--method {method} separates classes, but {dataset.source} has {held}. "
            "Give two or more with --labels, or choose another method."
        )
    return n_classes


def _figure(path: Path, points: np.ndarray, dataset: Dataset, found: summary.Summary) -> Writer:
    shares = zip(found["axes"], found["explained_variance_ratio"], strict=True)
    axes = [f"{name} ({share:.1%})" for name, share in shares]
    title = f"{Path(dataset.source).name}: {PROJECTIONS[found['method']].title}"
    return plots.figure_writer(path, plots.scatter(points, y=dataset.y, axes=axes, title=title))

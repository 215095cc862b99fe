import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from gpukmeans import files, load_model, progress
from gpukmeans.backends import deferral
from gpukmeans.errors import InputError
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import gathered
from gpukmeans.files.columns import ColumnChoice
from gpukmeans.files.formats.folders import image_files
from gpukmeans.files.formats.registry import format_of
from gpukmeans.methods import PROJECTIONS, name_of, projected_points
from gpukmeans.support.wording import some
from gpukmeans.workflows.profiles import Drift, drifted
from gpukmeans_cli import console, options, projection_summary, summary
from gpukmeans_cli.reading import FileOptions
from gpukmeans_cli.results import labels_writer, write_and_show
from gpukmeans_cli.watching import watch

Model = Annotated[
    Path, Argument(metavar="MODEL", help="A file that --save, or save in Python, wrote.")
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FILE",
        help="Write each row with its result (.csv, .xlsx, .parquet or .npy).",
    ),
]

_MOST_DRIFTS_DESCRIBED = 3


def predict(
    model_file: Model,
    data: options.Data,
    *,
    out: Out = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    reading: FileOptions,
) -> None:
    """Apply a saved model to new rows.

    The model brings its columns, which are matched by name, its standardisation and its features.
    """
    if not model_file.exists():
        raise InputError(f"{model_file} does not exist. Make a model with cluster --save.")
    if out:
        files.check_table_name(out)
    reading.check_outputs(data, [out], [model_file])
    with options.running_on(device, scheduler):
        model = load_model(model_file, device)
        reader = model.read if isinstance(model, Prepared) else partial(_read_for_bare_model, model)
        dataset = reading.read(data, reader, lazy=scheduler is not None)
        rows, result, found = watch("Predicting", lambda: _apply(model, dataset))
        drifts = watch("Comparing with the fit", lambda: drifted(model, dataset))
        found["drifted"] = [each._asdict() for each in drifts]
        if "axes" in found:
            text = summary.facts(found, dataset.source)
            writer = partial(
                files.points_writer, points=result, columns=found["axes"], data=dataset
            )
        else:
            text = summary.as_text(found, dataset.source, reading.class_noun(data))
            writer = partial(labels_writer, model=model, rows=rows, labels=result, dataset=dataset)
        writers = [(out, writer(out))] if out else []
    write_and_show(writers, found, text, as_json)
    if drifts:
        console.note(_drift_note(drifts))
    if not (out or as_json):
        console.note("To get each row's result, add --out FILE.")


def _apply(model: Any, dataset: Dataset) -> tuple[Any, np.ndarray, summary.Summary]:
    """The prepared rows, each one's cluster or point, and the summary."""
    prepared = isinstance(model, Prepared)
    estimator = model.model if prepared else model
    projects = name_of(estimator) in PROJECTIONS
    if projects:
        deferral.expect_products(dataset.X.size)
    events: list[progress.Event] = []
    began = time.perf_counter()
    rows = model.preparation.transform(dataset) if prepared else dataset.X
    with progress.follow(events.append):
        result = (
            projected_points(estimator, rows) if projects else gathered(estimator.predict(rows))
        )
    found: summary.Summary = summary.of_rows(dataset, time.perf_counter() - began) | {
        "method": name_of(estimator),
        "metric": getattr(estimator, "metric", None),
        "features": model.preparation.features if prepared else "raw",
        "standardized": prepared and model.preparation.scale_ is not None,
        # If a GPU fails under "auto", the job is placed a second time.
        "device": [event.device for event in events if event.stage == "placed"][-1],
    }
    if projects:
        return rows, result, found | projection_summary.of_axes(estimator)
    found |= summary.of_labels(result, len(model.cluster_centers_), dataset.y)
    sizes = {"shares": found["sizes"], "fitted_shares": getattr(estimator, "cluster_sizes_", [])}
    for key, each in sizes.items():
        if np.size(each) == found["n_clusters"]:  # Centres that were assigned by hand have none.
            found[key] = np.divide(each, np.sum(each)).tolist()
    return rows, result, found


def _drift_note(drifts: list[Drift]) -> str:
    named = "; ".join(map(str, drifts[:_MOST_DRIFTS_DESCRIBED]))
    if others := [each.column for each in drifts[_MOST_DRIFTS_DESCRIBED:]]:
        named += f"; and {some(others)} drifted too"
    return f"{named}. Check the units. If they are right, the model may need fitting again."


def _read_for_bare_model(model: Any, path: str, **choices: Any) -> Dataset:
    """A model from Python has no preparation, but it may know the names of its columns."""
    # They are matched here, so the model need not warn that its rows come without them.
    names = vars(model).pop("feature_names_in_", None)
    if names is not None:
        if "columns" in choices:
            raise InputError(
                "The model knows its columns by name, and finds them itself. Leave out --columns."
            )
        choices["columns"] = ColumnChoice(names.tolist(), range(len(names)), len(names))
    elif Path(path).is_dir() and format_of(Path(path), allow_folder=True).list_files is image_files:
        width = model.n_features_in_  # It says whether the fitted images were resized.
        choices.setdefault("columns", ColumnChoice(None, range(width), width))
    return files.read(path, **choices)

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpukmeans import plots
from gpukmeans.errors import InputError
from gpukmeans.support.wording import count
from gpukmeans.workflows import sweeping
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.record_table import as_table
from gpukmeans_cli.results import write_and_show
from gpukmeans_cli.watching import watch

Methods = Annotated[
    str,
    Option(
        "--method",
        metavar="LIST",
        help="Methods, each with its features if not raw, as in kmeans,gradient+spectral.",
    ),
]
RunsOut = Annotated[Path | None, Option("--out", metavar="FILE", help="Write every run (.csv).")]


def sweep(
    data: options.Data = options.DEFAULT_DATA,
    *,
    sizes: options.Sizes = None,
    repeats: options.Repeats = 10,
    method: Methods = "kmeans",
    n_clusters: options.Clusters = None,
    out: RunsOut = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    metric: options.Metric = None,
    init: options.Init = None,
    max_iter: options.MaxIter = None,
    tol: options.Tol = None,
    refine: options.Refine = None,
    batch_size: options.BatchSize = None,
    n_neighbors: options.Neighbors = None,
    device: options.Device = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
    reading: Reading,
) -> None:
    """Repeat runs over sizes and methods, and compare their purity and time.

    A run is one start on the first rows of DATA, which needs true classes.
    Without --sizes, it takes all of the rows. Without --init, it starts from k-means++.
    """
    counts = options.parse_sizes(sizes)
    if out and out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Cannot write the runs as {out}. End the name in .csv.")
    if plot:
        plots.check_path(plot)
    reading.check_outputs(data, [out, plot])
    fitting = options.Fitting(metric, init, None, max_iter, tol, refine, batch_size, n_neighbors)
    params: dict[str, Any] = fitting.params() | {"random_state": random_state, "device": device}
    sweeping.parse_methods(method, **params)
    options.check_device(device)

    dataset = reading.read(data)
    params |= {"n_clusters": n_clusters, "standardize": reading.standardize, "log": reading.log}
    result = watch(
        "Sweeping",
        lambda: sweeping.sweep(dataset, sizes=counts, repeats=repeats, methods=method, **params),
    )
    if reading.standardize is None and dataset.standardize:
        console.tell("Made the columns comparable. To keep their own units, add --no-standardize.")

    outputs = [(out, result.writer())] if out else []
    if plot:
        outputs.append((plot, plots.figure_writer(plot, plots.sweep(result, dataset.source))))
    devices = " and ".join(sorted({run.device for run in result.runs}))
    text = [*as_table(result.summary()), "", f"Ran on {devices}."]
    write_and_show(outputs, result.summary(), text, as_json)
    if unfinished := sum(not run.converged for run in result.runs):
        console.note(f"{count(unfinished, 'run')} stopped before converging.")
    options.hint_at_idle_gpu(device)

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpukmeans import files, plots
from gpukmeans.errors import InputError
from gpukmeans.workflows import sweeping
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.records import as_table
from gpukmeans_cli.rewording import errors_in_option_names
from gpukmeans_cli.work import watch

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
    methods: Methods = "kmeans",
    k: options.Clusters = None,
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
    seed: options.Seed = options.DEFAULT_SEED,
    reading: Reading,
) -> None:
    """Repeat runs over sizes and methods, and compare their purity and time.

    A run is one start on the first rows of DATA, which needs true classes.
    Without --sizes, it takes all of the rows.
    """
    counts = options.parse_sizes(sizes)
    if out and out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Cannot write the runs as {out}. End the name in .csv.")
    if plot:
        plots.check_path(plot)
    reading.check_outputs(data, [out, plot])
    fitting = options.Fitting(metric, init, None, max_iter, tol, refine, batch_size, n_neighbors)
    params: dict[str, Any] = fitting.params() | {"device": device}
    with errors_in_option_names():
        sweeping.parse_methods(methods, **params)
    options.check_device(device)

    dataset = reading.read(data)
    if dataset.y is None:
        raise InputError(
            "A sweep scores purity, which needs true classes. Give them with --labels."
        )
    params |= {"n_clusters": k, "standardize": reading.standardize, "random_state": seed}
    with errors_in_option_names(dataset.source):
        result = watch(
            "Sweeping",
            lambda: sweeping.sweep(
                dataset, sizes=counts, repeats=repeats, methods=methods, **params
            ),
        )
    if reading.standardize is None and dataset.standardize:
        console.tell("Standardised each column. To keep their own units, add --no-standardize.")

    outputs = [(out, result.writer())] if out else []
    if plot:
        outputs.append((plot, plots.figure_writer(plot, plots.sweep(result, dataset.source))))
    files.write_together(outputs)

    if as_json:
        console.show_json(result.summary())
    else:
        devices = " and ".join(sorted({run.device for run in result.runs}))
        console.show(*as_table(result.summary()), "", f"Ran on {devices}.")
    console.tell(*(f"Wrote {path}" for path, _ in outputs))
    if unfinished := sum(not run.converged for run in result.runs):
        console.note(f"{console.count(unfinished, 'run')} stopped before converging.")
    options.hint_at_idle_gpu(device)

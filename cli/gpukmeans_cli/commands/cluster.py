import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpukmeans import files, plots, progress
from gpukmeans.errors import InputError
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import gathered
from gpukmeans.inputs.parameters import one_of
from gpukmeans.methods import Fit, Method, cluster_count
from gpukmeans.support.atomic import Writer
from gpukmeans_cli import console, options, summary
from gpukmeans_cli.delivery import deliver
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.rewording import errors_in_option_names
from gpukmeans_cli.work import watch

MethodName = Annotated[
    str, Option("--method", metavar="NAME", help="kmeans, kmedians, minibatch or spectral.")
]
Centers = Annotated[
    Path | None,
    Option("--centers", metavar="FILE", help="Write the centres in original units (.csv or .npy)."),
]
PlotKind = Annotated[
    str | None,
    Option("--plot-kind", metavar="KIND", help=f"{', '.join(plots.KINDS)}. By default, the first."),
]

_SMALLEST_SIDE_WITH_SHAPES = 8


def cluster(
    data: options.Data = options.DEFAULT_DATA,
    *,
    k: options.Clusters = None,
    method_name: MethodName = "kmeans",
    features: options.Features = None,
    out: options.LabelsOut = None,
    centers: Centers = None,
    save: options.Save = None,
    plot: options.Plot = None,
    plot_kind: PlotKind = None,
    as_json: options.Json = False,
    fitting: options.Fitting,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    seed: options.Seed = options.DEFAULT_SEED,
    reading: Reading,
) -> None:
    """Cluster rows, and summarise the result.

    With no arguments, it clusters all 60,000 training images of MNIST.
    """
    for path in filter(None, (out, centers)):
        files.check_table_name(path)
    kind = _kind_of_plot(plot, plot_kind)
    reading.check_outputs(data, [out, centers, save, plot], [fitting.start_file])
    params: dict[str, Any] = fitting.params() | {"random_state": seed, "device": device}
    with errors_in_option_names():
        method = Method.parse(method_name, features)
        estimator = method.estimator(**params)
    if save:
        Prepared(estimator).check_savable()
    if centers and method.algorithm == "spectral":
        raise InputError(
            "Spectral clusters have no centres. Leave out --centers, or choose another method."
        )
    if scheduler and method.algorithm == "spectral":
        raise InputError(
            "Spectral clustering runs on one machine. Leave out --scheduler, or use k-means."
        )

    has_costs = method.algorithm in ("kmeans", "kmedians")
    events: list[progress.Event] = []

    def record(event: progress.Event) -> None:
        if event.stage == "placed":  # A fit that moves to another backend starts afresh.
            events.clear()
        events.append(event)

    def run(dataset: Dataset) -> Fit:
        if kind:
            plots.check_kind(
                kind,
                n_clusters=cluster_count(
                    dataset, k, params["init"] if fitting.start_file else None
                ),
                has_classes=dataset.y is not None,
                has_images=dataset.image_shape is not None or method.features != "raw",
                has_costs=has_costs,
            )
        wants_costs = kind and has_costs and plots.wants_costs(kind)
        with progress.follow(record, costs=True) if wants_costs else nullcontext():
            fit = method.fit(dataset, k, standardize=reading.standardize, **params)
        # Lazy labels would be worked out afresh for each output.
        fit.model.model.labels_ = gathered(fit.model.labels_)
        return fit

    with options.placed(device, scheduler):
        dataset = reading.read(data, lazy=scheduler is not None)
        with errors_in_option_names(dataset.source):
            fit = watch("Clustering", lambda: run(dataset))
        model = fit.model
        reading.tell_of(model.preparation)

        writers = []
        if out:
            writers.append((out, files.labels_writer(out, model.labels_, dataset)))
        if centers:
            names = model.preparation.columns_
            writers.append((centers, files.centers_writer(centers, fit.center_table(), names)))
        if save:
            writers.append((save, model.writer()))
        if plot and kind:
            writers.append((plot, _figure_writer(plot, kind, method, fit, dataset, events)))
        found = summary.of_fit(method, fit, dataset)
    deliver(
        writers, found, summary.as_text(found, dataset.source, reading.class_noun(data)), as_json
    )

    if not model.converged_:
        console.note(_why_not_converged(model.model))
    if method == Method() and min((dataset.image_shape or [0])[:2]) >= _SMALLEST_SIDE_WITH_SHAPES:
        command = _better_command(data, found["n_clusters"], dataset, reading)
        console.note(f"On images, this usually does better: {command}")
    if scheduler is None:
        options.hint_at_idle_gpu(device)


def _kind_of_plot(plot: Path | None, kind: str | None) -> str | None:
    if plot:
        plots.check_path(plot)
        return one_of("--plot-kind", kind or "overview", plots.KINDS)
    if kind:
        raise InputError("--plot-kind needs a file to draw in. Add --plot figure.png.")
    return None


def _figure_writer(
    path: Path, kind: str, method: Method, fit: Fit, dataset: Dataset, events: list[progress.Event]
) -> Writer:
    def draw() -> Writer:
        clustering = plots.Clustering(
            gathered(dataset.X),
            fit.model.labels_,
            dataset.y,
            centers=fit.centers,
            image_shape=fit.model.preparation.image_shape_,
            columns=dataset.columns,
            standardize=method.features == "raw" and fit.model.preparation.scale_ is not None,
            events=events,
            title=f"{Path(dataset.source).name}: {method}, k = {len(fit.model.cluster_sizes_)}",
            device=fit.model.model.device,
        )
        return plots.figure_writer(path, plots.draw(kind, clustering))

    return watch("Drawing", draw)


def _why_not_converged(model: Any) -> str:
    if not hasattr(model, "max_iter"):
        return "The embedding did not quite settle. More --neighbors would help it."
    if model.n_iter_ >= model.max_iter:
        return f"The centres were still moving at --max-iter {model.max_iter}. Raise it to go on."
    return "The centres went round in a cycle, as they can with this --metric, so the fit stopped."


def _better_command(data: str, k: int, dataset: Dataset, reading: Reading) -> str:
    words = ["gpukmeans", "cluster", *[data] * (data != options.DEFAULT_DATA)]
    if dataset.y is None or k != cluster_count(dataset):
        words += ["-k", str(k)]
    words += [*reading.as_arguments(), "--features", "gradient", "--method", "spectral"]
    return shlex.join(words)

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpukmeans import files, plots, progress
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import gathered
from gpukmeans.inputs.parameters import one_of
from gpukmeans.methods import ALGORITHMS, Algorithm, Fit, Method, cluster_count
from gpukmeans_cli import console, drawing, options, summary
from gpukmeans_cli.reading import Reading, WeightedReading
from gpukmeans_cli.results import labels_writer, write_and_show
from gpukmeans_cli.sizing import Sizing
from gpukmeans_cli.spelling import as_option
from gpukmeans_cli.watching import watch

MethodName = Annotated[str, options.method_option(ALGORITHMS)]
Centers = Annotated[
    Path | None,
    Option("--centers", metavar="FILE", help="Write the centres, in the input's units."),
]
PlotKind = Annotated[
    str | None,
    Option("--plot-kind", metavar="KIND", help=f"{', '.join(plots.KINDS)}. By default, the first."),
]

_SMALLEST_SIDE_WITH_SHAPES = 8
_BEST_FOR_IMAGES = Parameter("features", "gradient"), Parameter("method", "spectral")


def cluster(
    data: options.Data = options.DEFAULT_DATA,
    *,
    n_clusters: options.Clusters = None,
    method: MethodName = "kmeans",
    features: options.Features = None,
    out: options.LabelsOut = None,
    centers: Centers = None,
    save: options.Save = None,
    plot: options.Plot = None,
    plot_kind: PlotKind = None,
    report: drawing.Report = None,
    as_json: options.Json = False,
    fitting: options.Fitting,
    sizing: Sizing,
    device: options.Device = "auto",
    scheduler: options.Scheduler = None,
    random_state: options.Seed = options.DEFAULT_SEED,
    reading: WeightedReading,
) -> None:
    """Cluster rows, and summarise the result.

    With no arguments, it clusters all 60,000 training images of MNIST.
    """
    for path in filter(None, (out, centers)):
        files.check_table_name(path)
    kind = _kind_of_plot(plot, plot_kind)
    drawing.check_report_name(report)
    reading.check_outputs(data, [out, centers, save, plot, report], [fitting.start_file])
    params: dict[str, Any] = fitting.params() | {"random_state": random_state, "device": device}
    chosen = Method.parse(method, features)
    params |= sizing.params(chosen)
    chosen.estimator(**params)  # Refuses a bad option before the data is read.
    _check_abilities(chosen, save=save, centers=centers, scheduler=scheduler)

    iterates = params.get("max_iter") != 0
    has_costs = chosen.abilities.is_full_batch and iterates
    events: list[progress.Event] = []

    def record(event: progress.Event) -> None:
        if event.stage == "placed":  # A fit that moves to another backend starts afresh.
            events.clear()
        events.append(event)

    def run(dataset: Dataset) -> Fit:
        k = _cluster_count(dataset, n_clusters, params["init"] if fitting.start_file else None)
        if kind:
            plots.check_kind(
                kind,
                n_clusters=k,
                has_classes=dataset.y is not None,
                has_images=dataset.image_shape is not None or chosen.features != "raw",
                has_costs=has_costs,
            )
        wants_costs = kind and has_costs and plots.wants_costs(kind)
        with progress.follow(record, costs=True) if wants_costs else nullcontext():
            settings = params | sizing.balancing(dataset, k)
            fit = chosen.fit(
                dataset, k, standardize=reading.standardize, log=reading.log, **settings
            )
        # Lazy labels would be worked out afresh for each output.
        fit.model.model.labels_ = gathered(fit.model.labels_)
        return fit

    with options.running_on(device, scheduler):
        dataset = reading.read(data, lazy=scheduler is not None)
        if out:
            files.check_table_name(out, dataset.n_input_rows)
        fit = watch("Clustering", lambda: run(dataset))
        model = fit.model
        reading.tell_of(model.preparation)

        writers = []
        if out:
            writers.append((out, labels_writer(out, model, fit.rows, model.labels_, dataset)))
        if centers:
            columns = model.preparation.readable(table := fit.center_table())
            writers.append((centers, files.centers_writer(centers, table, columns)))
        if save:
            writers.append((save, model.writer()))
        profile = watch("Profiling", lambda: summary.profile_to_show(fit, dataset))
        found, noun = summary.of_fit(chosen, fit, dataset, profile), reading.class_noun(data)
        if plot or report:
            drawn = drawing.clustering_of(chosen, fit, dataset, profile, events)
        if plot and kind:
            writers.append((plot, drawing.figure_writer(plot, kind, drawn)))
        if report:
            writers.append((report, drawing.report_writer(drawn, fit, dataset, found, noun)))
    write_and_show(writers, found, summary.as_text(found, dataset.source, noun, profile), as_json)

    for note in profile.notes if profile else ():
        console.note(note)
    if iterates and not model.converged_:
        console.note(_why_not_converged(chosen.abilities, model.model))
    if chosen == Method() and min((dataset.image_shape or [0])[:2]) >= _SMALLEST_SIDE_WITH_SHAPES:
        command = _better_command(data, found["n_clusters"], dataset, reading)
        console.note(f"On images, this usually does better: {command}")
    if scheduler is None:
        options.hint_at_idle_gpu(device)


def _check_abilities(
    method: Method, *, save: Path | None, centers: Path | None, scheduler: str | None
) -> None:
    name, abilities = method.algorithm, method.abilities
    if save and not abilities.can_predict:
        raise InputError(
            f"--method {name} cannot predict new rows, so there is no model to save. "
            "Write its labels with --out, or choose another method."
        )
    if centers and not abilities.has_centers:
        raise InputError(
            f"--method {name} has no centres. Leave out --centers, or choose another method."
        )
    if scheduler and not abilities.runs_in_shards:
        raise InputError(
            f"--method {name} runs on one machine. Leave out --scheduler, or choose another method."
        )


def _cluster_count(dataset: Dataset, asked: int | None, start: Any) -> int:
    try:
        return cluster_count(dataset, asked, start)
    except InputError as error:
        if asked is None and start is None:
            raise InputError(error.message, " 'gpukmeans choose-k' can suggest one.") from error
        raise


def _kind_of_plot(plot: Path | None, kind: str | None) -> str | None:
    if plot:
        plots.check_path(plot)
        return one_of("plot_kind", kind or "overview", plots.KINDS)
    if kind:
        raise InputError("--plot-kind needs a file to draw in. Add --plot figure.png.")
    return None


def _why_not_converged(algorithm: Algorithm, model: Any) -> str:
    if algorithm.clusters_an_embedding:
        return "The embedding did not quite converge. More --neighbors would help it."
    if model.n_iter_ >= model.max_iter:
        return f"The centres were still moving at --max-iter {model.max_iter}. Raise it to go on."
    return "The centres went round in a cycle, as they can with this --metric, so the fit stopped."


def _better_command(data: str, k: int, dataset: Dataset, reading: Reading) -> str:
    command = ["gpukmeans", "cluster", *[shlex.quote(data)] * (data != options.DEFAULT_DATA)]
    parameters = [*reading.as_parameters(), *_BEST_FOR_IMAGES]
    if dataset.y is None or k != cluster_count(dataset):
        parameters.insert(0, Parameter("n_clusters", k))
    return " ".join([*command, *map(as_option, parameters)])

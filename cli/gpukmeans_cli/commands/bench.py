from dataclasses import asdict
from typing import Annotated

from typer import Option

from gpukmeans import plots
from gpukmeans.methods import cluster_count
from gpukmeans.plots.comparison import device_times
from gpukmeans.support.wording import count
from gpukmeans.workflows.comparing import METHODS, Comparison, compare_devices
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.results import write_and_show
from gpukmeans_cli.watching import watch

Clusters = Annotated[
    int | None,
    Option(
        "-k", "--clusters", metavar="K", help="How many clusters. By default the classes, or 10."
    ),
]
MethodName = Annotated[str, options.method_option(METHODS)]
Against = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        help="What to set beside the CPU: auto (each GPU that works), cuda, cuda:1, or cpu alone.",
    ),
]

_CLUSTERS_WITHOUT_CLASSES = 10


def bench(
    data: options.Data = options.DEFAULT_DATA,
    *,
    sizes: options.Sizes = None,
    n_clusters: Clusters = None,
    method: MethodName = "kmeans",
    repeats: options.Repeats = 3,
    plot: options.Plot = None,
    as_json: options.Json = False,
    device: Against = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
    reading: Reading,
) -> None:
    """Time the same fit on the CPU and on each GPU.

    Each time is the median of the runs. Without --sizes, it takes steps from 100 rows to all.
    """
    wanted = options.parse_sizes(sizes)
    if plot:
        plots.check_path(plot)
    reading.check_outputs(data, [plot])

    # No device is checked beforehand, since that would hide its start-up.
    dataset = reading.prepared(data)
    if n_clusters is None and dataset.y is None:
        n_clusters = min(_CLUSTERS_WITHOUT_CLASSES, dataset.X.shape[0])
    found = watch(
        "Timing",
        lambda: compare_devices(
            dataset.X,
            cluster_count(dataset, n_clusters),
            sizes=wanted,
            method=method,
            repeats=repeats,
            random_state=random_state,
            device=device,
        ),
    )
    title = f"{method} on {dataset.source}, {count(found.n_features, 'feature')}"
    title += f", k={found.n_clusters}"
    writers = [(plot, plots.figure_writer(plot, device_times(found, title)))] if plot else []
    heading = f"{title}: the median of {count(repeats, 'fit')}"
    text = [heading, "", *_devices(found), "", *_timings(found)]
    write_and_show(writers, asdict(found), text, as_json)
    for problem in found.problems:
        console.note(problem)


def _devices(found: Comparison) -> list[str]:
    rows = [(each.device, each.name, f"{each.startup_seconds:.2f} s") for each in found.contenders]
    return console.columns([("Device", "Name", "Start-up"), *rows], "<<>")


def _timings(found: Comparison) -> list[str]:
    rows = [
        ["Rows", "Device", "Iterations", "Fit", "Upload", "Speed-up", "With upload", "Same labels"]
    ]
    for each in found.timings:
        row = [f"{each.n_samples:,}", each.device, str(each.n_iter), _ms(each.fit_seconds)]
        # Rounded down, so that only full agreement shows as 100%.
        same = f"{each.agreement * 10_000 // 1 / 100:.2f}%"
        ratios = [f"{ratio:.2f}x" for ratio in (each.speedup, each.speedup_with_upload)]
        rows.append(
            row + ([""] * 4 if each.device == "cpu" else [_ms(each.upload_seconds), *ratios, same])
        )
    shown = 8 if len(found.contenders) > 1 else 4
    return console.columns([row[:shown] for row in rows], "><>>>>>>"[:shown])


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.2f} ms"

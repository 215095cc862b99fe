from dataclasses import asdict
from typing import Annotated

from typer import Option

from gpukmeans import files, plots
from gpukmeans.methods import cluster_count
from gpukmeans.plots.comparison import device_times
from gpukmeans.workflows.comparing import Comparison, compare_devices
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.rewording import errors_in_option_names
from gpukmeans_cli.work import watch

Clusters = Annotated[
    int | None,
    Option(
        "-k", "--clusters", metavar="K", help="How many clusters. By default the classes, or 10."
    ),
]
MethodName = Annotated[
    str, Option("--method", metavar="NAME", help="kmeans, kmedians or minibatch.")
]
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
    k: Clusters = None,
    method: MethodName = "kmeans",
    repeats: options.Repeats = 3,
    plot: options.Plot = None,
    as_json: options.Json = False,
    device: Against = "auto",
    seed: options.Seed = options.DEFAULT_SEED,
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
    if k is None and dataset.y is None:
        k = min(_CLUSTERS_WITHOUT_CLASSES, len(dataset.X))
    with errors_in_option_names(dataset.source):
        found = watch(
            "Timing",
            lambda: compare_devices(
                dataset.X,
                cluster_count(dataset, k),
                sizes=wanted,
                method=method,
                repeats=repeats,
                random_state=seed,
                device=device,
            ),
        )
    title = f"{method} on {dataset.source}, {console.count(found.n_features, 'feature')}"
    title += f", k={found.n_clusters}"
    if plot:
        files.write_together([(plot, plots.figure_writer(plot, device_times(found, title)))])

    if as_json:
        console.show_json(asdict(found))
    else:
        heading = f"{title}: the median of {console.count(repeats, 'fit')}"
        console.show(heading, "", *_devices(found), "", *_timings(found))
    if plot:
        console.tell(f"Wrote {plot}")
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

import math
import re
from typing import Annotated

from typer import Option

from gpukmeans import files, plots
from gpukmeans.errors import InputError
from gpukmeans.inputs.parameters import one_of
from gpukmeans.methods import Method
from gpukmeans.plots.choice import k_scores
from gpukmeans.support.wording import percent
from gpukmeans.workflows import choosing
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import WeightedReading
from gpukmeans_cli.results import write_and_show
from gpukmeans_cli.watching import watch

Range = Annotated[
    str,
    Option("--range", metavar="FIRST:LAST[:STEP]", help="The values of k, with both ends."),
]
MethodName = Annotated[str, options.method_option(choosing.METHODS)]
SampleSize = Annotated[
    int,
    Option("--sample-size", metavar="N", min=3, help="The rows that silhouettes are measured on."),
]

_SCORES = {"inertia": "elbow", "silhouette": "silhouette", "calinski_harabasz": "calinski_harabasz"}


def choose_k(
    data: options.Data = options.DEFAULT_DATA,
    *,
    ks: Range = "2:15",
    method: MethodName = "kmeans",
    metric: options.Metric = None,
    features: options.Features = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    sample_size: SampleSize = choosing.SAMPLE_SIZE,
    n_init: options.NInit = None,
    refine: options.Refine = None,
    device: options.Device = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
    reading: WeightedReading,
) -> None:
    """Suggest a number of clusters, by silhouette, Calinski-Harabasz and the elbow."""
    wanted = _parse_range(ks)
    if plot:
        plots.check_path(plot)
    reading.check_outputs(data, [plot])
    options.check_device(device)
    params = options.Fitting(metric=metric, n_init=n_init, refine=refine).params()
    Method(one_of("method", method, choosing.METHODS)).estimator(**params)  # Checks them early.
    params |= {"method": method, "sample_size": sample_size}
    params |= {"random_state": random_state, "device": device}

    dataset = reading.prepared(data, features or "raw")
    params["sample_weight"] = dataset.weights
    choice = watch("Trying each k", lambda: choosing.choose_k(dataset.X, wanted, **params))
    if choice.n_scored < dataset.X.shape[0]:
        console.tell(f"Measured silhouettes on a sample of {choice.n_scored:,} rows.")
    title = f"Choosing k for {dataset.source}"
    writers = [(plot, plots.figure_writer(plot, k_scores(choice, title)))] if plot else []
    text = [*_table(choice), "", *choice.recommendation]
    write_and_show(writers, _summary(choice, dataset), text, as_json)
    options.hint_at_idle_gpu(device)


def _parse_range(text: str) -> range:
    if match := re.fullmatch(r"(\d{1,99}):(\d{1,99})(?::(\d{1,99}))?", text):
        first, last, step = map(int, match.groups("1"))
        if 1 <= first <= last and step:
            return range(first, last + 1, step)
    raise InputError(f"--range is {text!r}. Give the first and last k, as in 2:15 or 10:100:5.")


def _summary(choice: choosing.Choice, dataset: files.Dataset) -> dict[str, object]:
    scores = {
        name: [each if math.isfinite(each) else None for each in getattr(choice, name).tolist()]
        for name in _SCORES
    }
    return {
        "best": choice.best,
        "next_best": choice.next_best,
        "picks": choice.picks,
        "agreed": choice.agreed,
        "recommendation": " ".join(choice.recommendation),
        "n_samples": dataset.X.shape[0],
        "n_features": dataset.X.shape[1],
        "n_scored": choice.n_scored,
        "device": choice.models[choice.best].device_,
        "ks": choice.ks.tolist(),
        **scores,
        "smallest": choice.smallest.tolist(),
    }


def _table(choice: choosing.Choice) -> list[str]:
    columns = [["k", *map(str, choice.ks)]]
    headings, formats = ("Inertia", "Silhouette", "Calinski-Harabasz"), (".6g", ".4f", ",.1f")
    for (name, pick), heading, style in zip(_SCORES.items(), headings, formats, strict=True):
        cells = ["-" if math.isnan(each) else format(each, style) for each in getattr(choice, name)]
        marks = [" *" if k == choice.picks[pick] else "  " for k in choice.ks]
        columns.append([f"{heading}  ", *map(str.__add__, cells, marks)])
    n_rows = len(choice.models[choice.best].labels_)
    sizes = (f"{size:,} {f'({percent(size / n_rows)})':>7}" for size in choice.smallest)
    columns.append(["Smallest cluster", *sizes])
    return console.columns(list(zip(*columns, strict=True)), ">>>>>")

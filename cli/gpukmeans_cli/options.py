"""The options that commands share, each declared once. The reading options are in ``reading``."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpukmeans import devices, files
from gpukmeans.backends.names import parse_device
from gpukmeans.errors import InputError
from gpukmeans.estimators.preparation import FEATURES
from gpukmeans.estimators.starts import INIT_NAMES
from gpukmeans.inputs.metric_names import METRICS
from gpukmeans.inputs.parameters import listed
from gpukmeans.methods import ALGORITHMS
from gpukmeans.support.dask_client import connect
from gpukmeans_cli import console
from gpukmeans_cli.watching import watch

DEFAULT_DATA = "mnist"
DEFAULT_SEED = 0


def method_option(names: Iterable[str]) -> Any:
    return Option("--method", metavar="NAME", help=f"{listed(names)}.")


def _by_default(parameter: str) -> str:
    """A sentence that gives the default of each method that takes the parameter."""
    methods: dict[object, list[str]] = {}
    for name, algorithm in ALGORITHMS.items():
        if parameter in algorithm.defaults:
            methods.setdefault(algorithm.defaults[parameter], []).append(name)
    defaults = (f"{value} for {listed(names, 'and')}" for value, names in methods.items())
    return f"By default {'; '.join(defaults)}."


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table, an array, a folder of images, - (standard input), mnist or mnist-test.",
    ),
]
Clusters = Annotated[
    int | None,
    Option(
        "-k",
        "--clusters",
        metavar="K",
        help="How many clusters. By default, the number of classes where labels are known.",
    ),
]
Features = Annotated[
    str | None,
    Option(
        "--features",
        metavar="NAME",
        help=f"{listed(FEATURES)}. By default raw, while gradient describes an image by its edges.",
    ),
]
Device = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        help="cpu, cuda, cuda:1 and so on. auto takes a GPU when the job is large enough to gain.",
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Work on a Dask cluster, whose workers read DATA (Zarr, Parquet or .npy) themselves.",
    ),
]
Seed = Annotated[
    int, Option("--seed", metavar="SEED", min=0, help="The same seed gives the same answer.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Sizes = Annotated[
    str | None,
    Option("--sizes", metavar="LIST", help="How many of the first rows to take, as in 100,1000."),
]
Repeats = Annotated[
    int, Option("--repeats", metavar="R", min=1, help="How many runs to make of each case.")
]
Plot = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Draw a figure (.png, .svg or .pdf).")
]
LabelsOut = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FILE",
        help="Write each row with its cluster (.csv, .xlsx, .parquet or .npy).",
    ),
]
Save = Annotated[
    Path | None,
    Option("--save", metavar="FILE", help="Save the model and its preparation of rows (.npz)."),
]

# None stands for an option that was not given, so that each method keeps its own default.
Metric = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help=f"{listed(METRICS)}. {_by_default('metric')}",
    ),
]
Init = Annotated[
    str | None,
    Option(
        "--init",
        metavar="START",
        help=f"{', '.join(INIT_NAMES)}, or a .npy file of centres. By default, by the job's size.",
    ),
]
NInit = Annotated[
    str | None,
    Option(
        "--n-init",
        metavar="R",
        help="Make R starts and keep the best. By default up to 10, and 1 for a large job.",
    ),
]
MaxIter = Annotated[
    int | None,
    Option(
        "--max-iter",
        metavar="N",
        help=f"Stop after N iterations; 0 labels rows by the start. {_by_default('max_iter')}",
    ),
]
Tol = Annotated[
    float | None,
    Option(
        "--tol",
        metavar="T",
        help=f"Stop once centres move less than this share of the variance. {_by_default('tol')}",
    ),
]
Refine = Annotated[
    bool | None,
    Option(
        "--refine/--no-refine",
        help="Search past local optima thoroughly, or not at all. By default, briefly where that "
        "is cheap, but not for minibatch or in a sweep.",
    ),
]
BatchSize = Annotated[
    int | None,
    Option("--batch-size", metavar="N", help=f"The rows in a step. {_by_default('batch_size')}"),
]
Neighbors = Annotated[
    int | None,
    Option("--neighbors", metavar="N", help=f"The links of each row. {_by_default('n_neighbors')}"),
]


@dataclass(frozen=True)
class Fitting:
    """The options of a fit, as a group. A command may also take single ones and build this."""

    metric: Metric = None
    init: Init = None
    n_init: NInit = None
    max_iter: MaxIter = None
    tol: Tol = None
    refine: Refine = None
    batch_size: BatchSize = None
    n_neighbors: Neighbors = None

    @property
    def start_file(self) -> Path | None:
        return Path(self.init) if self.init and self.init.lower().endswith(".npy") else None

    def params(self) -> dict[str, Any]:
        """The estimator's parameters, for the options that were given."""
        params = {name: value for name, value in asdict(self).items() if value is not None}
        if self.n_init and self.n_init.removeprefix("-").isdecimal():
            params["n_init"] = int(self.n_init)
        if self.start_file:
            params["init"] = files.read(self.start_file).X
        return params


def parse_sizes(sizes: str | None) -> list[int] | None:
    if sizes is None:
        return None
    # A leading zero shows a comma that groups thousands, as in 60,000.
    if not re.fullmatch(r" *\d{1,12} *(, *[1-9]\d{0,11} *)*", sizes):
        raise InputError(
            f"--sizes must be whole numbers joined by commas, as in 100,1000, not {sizes!r}."
        )
    return [int(size) for size in sizes.split(",")]


def check_device(device: str) -> None:
    """Fail before any data is read, if the device cannot be used."""
    watch("Looking for GPUs", lambda: devices.check(device))


@contextmanager
def running_on(device: str, scheduler: str | None) -> Iterator[None]:
    """Do the block's work on the cluster, if there is one. Workers check their own GPUs."""
    if scheduler is None:
        check_device(device)
        yield
        return
    parse_device(device)
    with connect(scheduler):
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Each fault has its message.
        yield


def hint_at_idle_gpu(device: str) -> None:
    if device == "auto" and (hint := devices.install_hint()):
        console.note(hint)

"""The options that commands share, each declared once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpukmeans.errors import GpuKMeansError

DEFAULT_DATA = "mnist"
DEFAULT_SEED = 0

Data = Annotated[
    str, Argument(metavar="DATA", help="mnist, mnist-test, or the path of a .npy or IDX file.")
]
Samples = Annotated[
    int | None, Option("-n", "--samples", metavar="N", help="Use only the first N rows.")
]
Labels = Annotated[
    Path | None,
    Option(
        "--labels",
        metavar="FILE",
        help="Each row's true class (.npy or IDX), to score the result. The fit never sees them.",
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
Init = Annotated[
    str,
    Option(
        "--init",
        metavar="START",
        help="k-means++, k-means||, random, or a .npy file of starting centres.",
    ),
]
NInit = Annotated[
    str,
    Option(
        "--n-init",
        metavar="R",
        help="Make R starts and keep the best. auto makes up to 10, and 1 for a large job.",
    ),
]
MaxIter = Annotated[int, Option("--max-iter", metavar="N", help="Stop a start after N iterations.")]
Tol = Annotated[
    float,
    Option(
        "--tol",
        metavar="T",
        help="Stop when the centres move less than this, relative to the data's variance.",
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
Seed = Annotated[
    int, Option("--seed", metavar="SEED", min=0, help="The same seed gives the same answer.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

_OPTION_FOR_PARAMETER = {
    "device": "--device",
    "init": "--init",
    "max_iter": "--max-iter",
    "n_clusters": "-k",
    "n_init": "--n-init",
    "random_state": "--seed",
    "tol": "--tol",
}
_PARAMETER = re.compile(
    r"""(?<!\w)'[^']*'"""  # Quoted text is the user's own.
    r"|\b(?!device(?!=| must))"  # Elsewhere, "device" is an ordinary word.
    rf"(?P<name>X|n_samples|{'|'.join(_OPTION_FOR_PARAMETER)})\b"
    r"""(?:=['"]?(?P<value>[\w:.+|-]+)['"]?)?"""
)


def in_option_names(message: str, data: str = "the data") -> str:
    """Reword a library message: ``n_init=0`` becomes ``--n-init 0``, and ``X`` becomes ``data``."""
    names = _OPTION_FOR_PARAMETER | {"X": data}

    def reword(match: re.Match[str]) -> str:
        return " ".join(filter(None, (names.get(match["name"]), match["value"]))) or match[0]

    return _PARAMETER.sub(reword, message)


@contextmanager
def errors_in_option_names(data: str = "the data") -> Iterator[None]:
    """Reword the block's errors. Keep files out of it: a path may look like a parameter."""
    try:
        yield
    except GpuKMeansError as error:
        raise GpuKMeansError(in_option_names(str(error), data)) from error

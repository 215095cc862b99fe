"""The library's messages name parameters. On the command line they must name options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from gpukmeans.errors import GpuKMeansError

_OPTION_FOR_PARAMETER = {
    "batch_size": "--batch-size",
    "init": "--init",
    "max_iter": "--max-iter",
    "n_clusters": "-k",
    "n_components": "--dims",
    "n_init": "--n-init",
    "n_neighbors": "--neighbors",
    "random_state": "--seed",
    "tol": "--tol",
}
# These are ordinary words too, so only what follows shows that a parameter is meant.
_WORDS = ("device", "features", "method", "metric", "refine")
_PARAMETER = (
    rf"(?<![\w-])(?P<name>(?:X|n_samples|n_features|{'|'.join(_OPTION_FOR_PARAMETER)})\b"
    rf"|(?:{'|'.join(_WORDS)})(?==| must| does not apply))"
    r"""(?:=['"]?(?P<value>[\w:.+|-]*[\w+|])['"]?)?"""
)


def in_option_names(message: str, data: str = "the data") -> str:
    """Reword a library message: ``n_init=0`` becomes ``--n-init 0``, and ``X`` becomes ``data``."""
    names = _OPTION_FOR_PARAMETER | {word: f"--{word}" for word in _WORDS} | {"X": data}

    def reword(match: re.Match[str]) -> str:
        if match["name"] in ("n_samples", "n_features") and match["value"]:
            return f"{match['value']} {'rows' if match['name'] == 'n_samples' else 'features'}"
        return " ".join(filter(None, (names.get(match["name"]), match["value"]))) or match[0]

    users_own = rf"(?<!\w)(?:'[^']*'|{re.escape(data)}(?!\w))"
    return re.sub(f"{users_own}|{_PARAMETER}", reword, message)


@contextmanager
def errors_in_option_names(data: str = "the data") -> Iterator[None]:
    """Reword the block's errors. Keep other files out of it: a path may look like a parameter."""
    try:
        yield
    except GpuKMeansError as error:
        raise GpuKMeansError(in_option_names(str(error), data)) from error

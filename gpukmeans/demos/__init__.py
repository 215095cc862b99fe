"""The experiments of two studies: one of handwritten digits, and one of outliers and medians.

>>> demos.save([demos.run("ring"), demos.run("segment")], "demo")
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from gpukmeans.demos.digits import run_digits
from gpukmeans.demos.experiments import PLANE
from gpukmeans.demos.photograph import run_segment
from gpukmeans.demos.plane import run_in_plane
from gpukmeans.demos.report import Report, prepare_folder, save
from gpukmeans.errors import Message
from gpukmeans.inputs.parameters import one_of

__all__ = ["NAMES", "PLANE", "Report", "parameters", "prepare_folder", "run", "save"]

_DEMOS: dict[str, Callable[..., Report]] = {
    **{name: partial(run_in_plane, name) for name in PLANE},
    "digits": run_digits,
    "segment": run_segment,
}
NAMES = tuple(_DEMOS)


def run(name: str, **params: Any) -> Report:
    """Run one of ``NAMES``. All take ``random_state`` and ``device``.

    Those in the plane also take ``repeats``, "digits" takes ``repeats`` and ``n_samples``, and
    "segment" takes ``image``.
    """
    return _demo(name)(**params)


def parameters(name: str) -> set[str]:
    return set(inspect.signature(_demo(name)).parameters)


def _demo(name: str) -> Callable[..., Report]:
    return _DEMOS[one_of(Message("The demo"), name, NAMES)]

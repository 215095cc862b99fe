"""The solver for limits on size. It runs on the host, wherever the rows are."""

from typing import Any

import numpy as np

from gpukmeans.backends import deferral
from gpukmeans.core import transport
from gpukmeans.core.transport import Graph, Problem, Search
from gpukmeans.support.critical import critical_section

_SECONDS_AN_ARC, _ARCS_FOR_A_CLUSTER = 4e-6, 30
_WORTH_COMPILING = 1.5


def augment(problem: Problem, graph: Graph, search: Search) -> bool:
    """``transport.augment``: in plain Python, until compiling it has become worth a wait."""

    def plain() -> bool:
        return transport.augment(*map(_as_views, (problem, graph, search)))

    def tuned() -> bool:
        with critical_section():
            from gpukmeans.backends.cpu import transport as compiled
        return compiled.augment(problem, graph, search)

    if (mode := deferral.mode()) != "auto":
        return plain() if mode == "plain" else tuned()
    seconds = _SECONDS_AN_ARC * (len(problem.flows) + _ARCS_FOR_A_CLUSTER * len(problem.loads))
    return deferral.tuned_or_plain(
        tuned, plain, "augment", lambda: deferral.Estimate(seconds, _WORTH_COMPILING)
    )


def _as_views(value: Any) -> Any:
    """Python reads single values from a memoryview several times as fast as from an array."""
    if isinstance(value, tuple):
        return type(value)(*map(_as_views, value))
    return value.data if isinstance(value, np.ndarray) else value

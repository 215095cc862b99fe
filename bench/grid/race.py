"""What a row of the grid is made of."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bench.grid.limits import Work

Run = Callable[[], Any]


class Race(NamedTuple):
    ours: Run
    peers: Mapping[str, Callable[[], Run]]
    """Each does what is not timed, and returns what is."""
    cost: Callable[[Any], float] | None = None
    """A float64 figure from any contender's result, to show that they did the same job."""
    work: Work | None = None
    note: str = ""


Job = Callable[[Any, int, str], Race]
"""From the rows, k and the device."""


class Unfit(Exception):
    """The reason why a peer is not run on a row."""

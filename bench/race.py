"""What a job is given, and what it sets up."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Run = Callable[[], Any]
"""The work that is timed. It returns its answer."""


class Problem(NamedTuple):
    X: Any
    y: Any
    """The true classes, where they are known."""
    k: int
    device: str


class Race(NamedTuple):
    ours: Run
    peers: Mapping[str, Callable[[], Run]]
    """Each does its imports and conversions, which are not timed, and returns what is."""
    quality: Callable[[Any], Mapping[str, float]]
    """Named figures from any contender's answer, the main one first."""
    warm_up: Run | None = None
    """It loads our kernels, where running ``ours`` once more would take too long."""
    skip_slow_peers: bool = False
    """Leave out a peer that is far behind another on a part of the rows."""
    share_peers: bool = False
    """Time the peers once for all such races on this data and k, since they do the same in each."""


class Skip(Exception):
    """The reason why a peer cannot take part."""

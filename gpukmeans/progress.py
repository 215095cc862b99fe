"""Follow long work as it runs.

>>> with progress.follow(print):
...     KMeans(10).fit(X)
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

Stage = Literal[
    "compiling",
    "compiled",
    "start",
    "seeding",
    "iterating",
    "refining",
    "features",
    "projecting",
    "neighbors",
    "embedding",
]


class Event(NamedTuple):
    """``done`` steps of a stage have finished, out of at most ``total``."""

    stage: Stage
    done: int = 0
    total: int = 0


_listener: ContextVar[Callable[[Event], object] | None] = ContextVar("listener", default=None)


@contextmanager
def follow(listener: Callable[[Event], object]) -> Iterator[None]:
    """Call ``listener`` with each event of the work that this thread starts inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def muted() -> AbstractContextManager[None]:
    """Hide the stages of a fit that is only one step of another. Compiling still shows."""
    outer = _listener.get()

    def pass_on(event: Event) -> None:
        if outer is not None and event.stage in ("compiling", "compiled"):
            outer(event)

    return follow(pass_on)


def report(stage: Stage, done: int = 0, total: int = 0) -> None:
    if (listener := _listener.get()) is not None:
        listener(Event(stage, done, total))

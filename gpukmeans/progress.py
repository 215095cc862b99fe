"""Follow long work as it runs.

>>> with progress.follow(print):
...     KMeans(10).fit(X)
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

import numpy as np

Stage = Literal[
    "compiling",
    "compiled",
    "placed",
    "start",
    "seeding",
    "iterating",
    "refining",
    "labelling",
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
    cost: float | None = None
    """The inertia after an iteration, if the listener asked for it."""
    device: str | None = None
    """Where a job has been "placed", such as "cpu" or "cuda:0"."""
    centers: np.ndarray | None = None
    """A host copy of the centres after an iteration, if the listener asked for them."""


class _Follower(NamedTuple):
    listener: Callable[[Event], object]
    costs: bool = False
    centers: bool = False


_followers: ContextVar[tuple[_Follower, ...]] = ContextVar("followers", default=())


def follow(
    listener: Callable[[Event], object], costs: bool = False, centers: bool = False
) -> AbstractContextManager[None]:
    """Call ``listener`` with each event of the work that this thread starts inside the block.

    With ``costs``, each Lloyd iteration is reported with its inertia, which takes a further pass.
    With ``centers``, each is reported with its centres. A fit from those, with ``max_iter`` of
    ``total - done``, ends as the run would have.
    """
    return _followed_by((*_followers.get(), _Follower(listener, costs, centers)))


def muted() -> AbstractContextManager[None]:
    """Hide the stages of a fit that is only one step of another. Compiling still shows."""
    outer = _followers.get()

    def pass_on(event: Event) -> None:
        for follower in outer if event.stage in ("compiling", "compiled") else ():
            follower.listener(event)

    return _followed_by((_Follower(pass_on),))


def report(
    stage: Stage,
    done: int = 0,
    total: int = 0,
    cost: float | None = None,
    device: str | None = None,
    centers: np.ndarray | None = None,
) -> None:
    for follower in _followers.get():
        follower.listener(Event(stage, done, total, cost, device, centers))


def wants_costs() -> bool:
    return any(follower.costs for follower in _followers.get())


def wants_centers() -> bool:
    return any(follower.centers for follower in _followers.get())


def wants_steps() -> bool:
    """Whether a listener must hear of every iteration."""
    return wants_costs() or wants_centers()


@contextmanager
def _followed_by(followers: tuple[_Follower, ...]) -> Iterator[None]:
    token = _followers.set(followers)
    try:
        yield
    finally:
        _followers.reset(token)

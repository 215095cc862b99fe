"""One Lloyd step, as array code that never waits for a value.

A step that ends the run, or that needs the host, says so in the state, and later steps change
nothing. So a GPU can run several before anyone looks, and still stop where the CPU does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, namespace
from gpukmeans.core.metric import Metric, unit_length
from gpukmeans.core.partition import Partition

RUNNING, CONVERGED, EMPTY_CLUSTER = range(3)

Update: TypeAlias = Callable[[Partition], tuple[Array, Array]]
"""Gives the new centres and which of them hold weight. The others have no meaning."""


def means(partition: Partition) -> tuple[Array, Array]:
    return partition.tally().means()


def unit_means(partition: Partition) -> tuple[Array, Array]:
    centers, occupied = means(partition)
    return unit_length(centers, otherwise=partition.centers), occupied


def medians(partition: Partition) -> tuple[Array, Array]:
    return partition.medians()


class Tolerance(NamedTuple):
    """A limit on the centres' total squared shift, in whole quanta, which add in any order."""

    quantum: float | Array
    quanta: int | Array

    @classmethod
    def of(cls, squared_shift: float) -> "Tolerance":
        quantum = math.ldexp(squared_shift, -40)
        return cls(quantum, 1 << 40) if quantum > 0 else cls(1.0, 0)

    def allows(self, shift: Array) -> Array:
        quanta = namespace(shift).ceil(shift * shift / self.quantum)
        return quanta.sum(axis=(-2, -1)) <= self.quanta


@dataclass(frozen=True)
class Rule:
    """How centres move, and when they have stopped."""

    update: Update
    tolerance: Tolerance
    max_iter: int
    may_cycle: bool = False
    """The update does not minimise the metric's cost, so nothing makes the run converge."""


class State(NamedTuple):
    centers: Array
    n_iter: Array
    status: Array

    @classmethod
    def at(cls, centers: Array, n_iter: int = 0) -> "State":
        xp = namespace(centers)
        return cls(centers, xp.asarray(n_iter, np.int64), xp.asarray(RUNNING, np.int64))


class Partitioner(Protocol):
    """All that a step needs of ``Points``."""

    def partition(self, centers: Array) -> Partition: ...


class Stepper(Partitioner, Protocol):
    """All that a run needs of ``Points``."""

    xp: Namespace
    metric: Metric

    def advance(self, state: State, rule: Rule, limit: int) -> State: ...


def step(points: Partitioner, state: State, rule: Rule) -> State:
    xp = namespace(state.centers)
    centers, occupied = rule.update(points.partition(state.centers))
    running, full = state.status == RUNNING, occupied.all(axis=-1)
    accepted = running & full
    converged = rule.tolerance.allows(centers - state.centers)
    outcome = xp.where(full, xp.where(converged, CONVERGED, RUNNING), EMPTY_CLUSTER)
    return State(
        xp.where(accepted[..., None, None], centers, state.centers),
        state.n_iter + accepted,
        xp.where(running, outcome, state.status),
    )

"""Lloyd's algorithm on a stack of small problems, which all take each step together.

A small fit is mostly overhead: Python's on a CPU, and launches and waits on a GPU. A stack pays it
once. Its arrays have a first axis for the problems, and go through the same ``step``.
"""

import math
from typing import Any, Protocol

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, to_host, to_namespace
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.partition import Labelling
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Rule, State, Tolerance, step

FEWEST_PROBLEMS = 8
"""Fewer do not repay making a stack."""


class Stack(Protocol):
    """Unweighted problems of one shape. It also serves as ``Points`` for the plain seedings."""

    xp: Namespace
    n_problems: int

    def variances(self) -> list[float]:
        """Each problem's ``Points.variance``."""

    def partition(self, centers: Array) -> Any:
        """It has a ``tally``, and ``labellings``: the labels, the sizes and the host costs."""


def tolerances(stack: Stack, tol: float) -> Tolerance:
    variances = stack.variances() if tol else [0.0] * stack.n_problems
    quantum, quanta = zip(*(Tolerance.of(tol * each) for each in variances), strict=True)
    return Tolerance(stack.xp.asarray(quantum)[:, None, None], stack.xp.asarray(quanta))


def lloyd_on_stack(stack: Stack, starts: Array, rule: Rule, xp: Namespace) -> list[Solution | None]:
    """What ``lloyd`` gives for each problem, in ``xp``, or ``None`` if a cluster emptied."""
    zeros = stack.xp.zeros(stack.n_problems, np.int64)
    state = State(starts, zeros, zeros + RUNNING)
    for _ in range(rule.max_iter):
        state = step(stack, state, rule)
        if not bool((state.status == RUNNING).any()):
            break
    labels, sizes, costs = stack.partition(state.centers).labellings()
    n_iter, status = to_host(state.n_iter), to_host(state.status)
    are_full = (status != EMPTY_CLUSTER) & to_host(sizes.all(axis=1))
    centers, *parts = (to_namespace(xp, each) for each in (state.centers, labels, sizes, costs))
    labellings = map(Labelling, *parts, map(math.fsum, costs.tolist()))
    solutions = map(Solution, centers, labellings, n_iter.tolist(), (status == CONVERGED).tolist())
    return [each if full else None for each, full in zip(solutions, are_full, strict=True)]

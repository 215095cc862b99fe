"""What the threads share while they seed."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.conversion import cost_of
from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd.cells import factor

BLOCK = 64
"""Rows that are measured together."""


class State(NamedTuple):
    """What the threads share. Costs are totalled in whole units, as in ``ArrayCosts``."""

    conversion: int
    weights: np.ndarray
    first_held: int
    """The first row of positive weight."""
    units_in_largest: float
    exact_below: float
    """A fast sum below this has no rounding error."""
    n_rechecks: np.ndarray
    """Shape (1,): how many fast sums the reference has had to replace."""
    costs: np.ndarray
    """Shape (n,)."""
    units_per_cost: np.ndarray
    """Shape (1,), so that a kernel can change it."""
    choice: np.ndarray
    """Shape (1,): the best candidate."""
    totals: np.ndarray
    """Shape (segments,): the total cost of each segment of rows."""
    maxima: np.ndarray
    """Shape (segments,): the bits of each chunk's largest cost, at the chunk's first segment."""
    drawn: np.ndarray
    """Shape (candidates,), as is ``gains``: the row of each candidate."""
    gains: np.ndarray
    may_lower: np.ndarray
    """Shape (candidates, n / 64): a bit for each row whose cost the candidate may lower."""
    distances: np.ndarray
    """Shape (candidates, n): the top 32 bits of those rows' distances, or empty to redo them."""


@inline
def cost_with(state: State, row: int, distance: Any) -> float:
    """A row's cost once there is a centre at this distance."""
    cost = cost_of(state.conversion, distance) * factor(state.weights, row)
    return min(cost, state.costs[np.uintp(row)])

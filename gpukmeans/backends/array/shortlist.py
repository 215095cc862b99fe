"""The arcs of the rows that are near a border, from a block of the table of costs."""

import numpy as np

from gpukmeans.core.arcs import SHORTLIST
from gpukmeans.core.arrays import Array, namespace


def near_a_border(priced: Array, labels: Array, margins: Array) -> tuple[Array, Array]:
    """The rows and clusters of ``Points.shortlist``, given cost plus price (rows, k)."""
    xp, lines = namespace(priced), namespace(priced).arange(len(priced))
    listed = priced <= (priced.min(axis=1) + margins)[:, None]
    crowded = xp.flatnonzero(listed.sum(axis=1) > SHORTLIST)
    if len(crowded):
        listed[crowded], rest = False, priced[crowded]
        for _ in range(SHORTLIST):
            cheapest = rest.argmin(axis=1)
            listed[crowded, cheapest], rest[lines[: len(rest)], cheapest] = True, np.inf
    listed[lines, labels] = True
    return xp.nonzero(listed & (listed.sum(axis=1, keepdims=True) > 1))

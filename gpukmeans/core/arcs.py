"""The clusters that each row near a border may choose among."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

SHORTLIST = 4
"""The most centres that one pass offers a row, beside its own."""


class Arcs(NamedTuple):
    """Pairs of a row and a cluster, in order of row. All three are host arrays of one length."""

    rows: np.ndarray
    """int64."""
    clusters: np.ndarray
    """int32."""
    costs: np.ndarray
    """The row's cost at that centre, without its weight."""

    @classmethod
    def joined(cls, parts: Iterable["Arcs"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, places: np.ndarray) -> Self:
        return type(self)(*(values[places] for values in self))

    def union(self, other: "Arcs") -> Self:
        """Each arc of either, once."""
        k = 1 + max(int(each.clusters.max(initial=0)) for each in (self, other))
        keys = np.concatenate([each.rows * k + each.clusters for each in (self, other)])
        order = keys.argsort(kind="stable")
        order = order[np.diff(keys[order], prepend=-1) > 0]
        return type(self)(*(np.concatenate(pair)[order] for pair in zip(self, other, strict=True)))

    def regrets(self, prices: np.ndarray) -> np.ndarray:
        """How far each arc's cost plus price is above the least of its row."""
        priced, lengths = self.costs + prices[self.clusters], row_lengths(self.rows)
        return priced - np.minimum.reduceat(priced, lengths.cumsum() - lengths).repeat(lengths)


def row_lengths(rows: np.ndarray) -> np.ndarray:
    """The number of arcs of each row that has any."""
    is_edge = np.ones(len(rows) + 1, bool)
    is_edge[1:-1] = rows[1:] != rows[:-1]
    edges = is_edge.nonzero()[0]
    return edges[1:] - edges[:-1]

"""Whole rows for each cluster, where the best bounded assignment splits a few weights.

This is pipage rounding, as in Gandhi, Khuller, Parthasarathy and Srinivasan, "Dependent rounding
and its applications to approximation algorithms" (2006). Split rows and their clusters form a
graph. Shifting weight round a cycle of it changes no load. Shifting it along a path changes those
of the two ends, and a cluster is an end only once it has one split row left. So each load changes
by less than one row's weight.
"""

from collections import defaultdict


def whole_rows(rows: list[int], clusters: list[int], shares: list[int]) -> dict[int, int]:
    """A cluster for each of some rows, which have ``shares`` in two ``clusters`` or more."""
    # A row is the node ~row, which is negative. Both ends of an edge hold its share.
    edges: dict[int, dict[int, int]] = defaultdict(dict)
    for row, cluster, share in zip(rows, clusters, shares, strict=True):
        edges[~row][cluster] = edges[cluster][~row] = share
    chosen = {}
    for row in rows:
        while edges[~row]:
            walk = _walk(edges, ~row)
            if walk[0] != walk[-1]:  # A path must run from one end to another.
                walk = _walk(edges, walk[-1])
            _shift_along(edges, walk)
            for node in walk:
                if node < 0 and len(edges[node]) == 1:
                    chosen[~node] = edges[node].popitem()[0]
                    del edges[chosen[~node]][node]
    return chosen


def _walk(edges: dict[int, dict[int, int]], start: int) -> list[int]:
    """The nodes of a path from ``start`` to a dead end, or of the first cycle on the way."""
    walk, places = [start], {start: 0}
    while onward := [node for node in edges[walk[-1]] if [node] != walk[-2:-1]]:
        walk.append(onward[0])
        if onward[0] in places:
            return walk[places[onward[0]] :]
        places[onward[0]] = len(places)
    return walk


def _shift_along(edges: dict[int, dict[int, int]], walk: list[int]) -> None:
    """Raise and lower the shares by turns, in whichever direction brings one to zero sooner."""
    shares = [edges[walk[place]][walk[place + 1]] for place in range(len(walk) - 1)]
    even, odd = min(shares[::2]), min(shares[1::2])
    amount = -even if even <= odd else odd
    for one, other, share in zip(walk, walk[1:], shares, strict=False):
        edges[one][other] = edges[other][one] = share + amount
        if share + amount == 0:
            del edges[one][other], edges[other][one]
        amount = -amount

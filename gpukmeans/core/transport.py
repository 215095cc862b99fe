"""The transportation problem: rows to clusters at least cost, with each cluster's load in bounds.

It is solved by successive shortest paths, on a graph whose nodes are the clusters and not the rows,
as in Tokuyama and Nakano, "Efficient algorithms for the Hitchcock transportation problem" (1995).
Each cluster has a *price*, and a row's weight lies only where cost plus price is least. An edge
from one cluster to another holds a heap of the *moves* that rows could make along it. Weight goes
along shortest paths from clusters with too much to those with too little, and prices follow.

Node k, the *sink*, takes a *quota* from each cluster, which may be anything within the bounds. A
price is above the sink's only at the upper bound, and below it only at the lower.

``augment`` and its helpers are plain loops that allocate nothing, so a backend may compile them.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from gpukmeans.core.arcs import Arcs, row_lengths

_NONE = -1
_EDGES_BEFORE_A_PAUSE = 1 << 28  # Python sees a Ctrl-C only between calls.
_MOST_SWEEPS, _FASTER, _SLOWER = 60, 1.2, 0.5


class Problem(NamedTuple):
    """Arcs (m,) as in ``Arcs``, and the state of their solution. Weights are whole numbers."""

    rows: np.ndarray
    clusters: np.ndarray
    costs: np.ndarray
    flows: np.ndarray
    """Shape (m,): the weight that each arc carries."""
    prices: np.ndarray
    """Shape (k + 1,)."""
    loads: np.ndarray
    """Shape (k,): each cluster's weight, with that of rows which have no arcs."""
    steps: np.ndarray
    """Shape (k,): the first step in a rough search for each price, or 0 to leave it be."""
    least: int
    most: int
    small_excess: float
    """The total, over or under the quotas, at which the rough search leaves off."""


class Heaps(NamedTuple):
    """Pairing heaps, each known by its top item. All three have a value for each item."""

    keys: np.ndarray
    children: np.ndarray
    siblings: np.ndarray


class Graph(NamedTuple):
    """Edge 2c leads from cluster c to the sink, and edge 2c + 1 back."""

    counts: np.ndarray
    """Shape (2,): the edges and the moves that are in use."""
    most_moves: int
    table: np.ndarray
    """A hash table of the edges between clusters. Its size is a power of two."""
    first_edges: np.ndarray
    """Shape (k + 1,): the start of each node's list of edges."""
    edges: np.ndarray
    """Shape (edges, 4): the tail, the head, the next in the tail's list, and the best move."""
    edge_costs: np.ndarray
    """The cost of each edge's best move, or infinity."""
    moves: np.ndarray
    """Shape (moves, 2): the arc that loses weight, and the one that gains it."""
    by_cost: Heaps
    """Of moves."""


class Search(NamedTuple):
    """Dijkstra's state. All but the first and the last have a value for each node."""

    quotas: np.ndarray
    """Shape (k,), and ``_NONE`` until they are set. They alone outlast a workspace."""
    excess: np.ndarray
    distances: np.ndarray
    via: np.ndarray
    """The last edge of the shortest path, and in ``via_costs`` its cost when it was found."""
    via_costs: np.ndarray
    reached: np.ndarray
    """Nodes, nearest first."""
    queue: Heaps
    """Of edges, by the distance at which they reach their heads."""


_TAIL, _HEAD, _NEXT, _BEST = range(4)

Augment: TypeAlias = Callable[[Problem, Graph, Search], bool]


def solve(
    arcs: Arcs,
    flows: np.ndarray,
    loads: np.ndarray,
    bounds: tuple[int, int],
    prices: np.ndarray,
    steps: np.ndarray,
    compiled: Augment,
) -> np.ndarray:
    """Make the flows and loads optimal in place, and return the clusters' prices that prove it.

    The arcs must allow a solution. ``compiled`` is ``augment``, or a faster form of it.
    """
    k, quotas = len(loads), np.full(len(loads), _NONE, np.int64)
    # A sweep over the arcs takes as long as shortest paths do for about this many rows.
    few_rows = max(2 * k, len(flows) / (2 * k))
    small_excess = few_rows * int(flows.sum()) / max(int(np.count_nonzero(flows)), 1)
    problem = Problem(*arcs, flows, np.append(prices, 0.0), loads, steps, *bounds, small_excess)
    while not compiled(problem, *_workspace(problem, quotas)):
        pass
    return problem.prices[:k] - problem.prices[k]


def _workspace(problem: Problem, quotas: np.ndarray) -> tuple[Graph, Search]:
    def heaps(count: int) -> Heaps:
        return Heaps(np.empty(count), np.empty(count, np.int32), np.empty(count, np.int32))

    k, lengths = len(quotas), row_lengths(problem.rows)
    longest, n_split = int(lengths.max(initial=1)), np.count_nonzero(problem.flows) - len(lengths)
    # Room for the moves that there are, for more, and for those that one more path adds.
    most_moves = len(problem.flows) * 5 // 4 + (3 * k + int(n_split)) * longest
    n_moves = most_moves + (k + 1) * longest
    n_edges = 2 * k + min(k * k, n_moves)
    graph = Graph(
        counts=np.zeros(2, np.int64),
        most_moves=most_moves,
        table=np.full(2 << n_edges.bit_length(), _NONE, np.int32),
        first_edges=np.full(k + 1, _NONE, np.int32),
        edges=np.empty((n_edges, 4), np.int32),
        edge_costs=np.empty(n_edges),
        moves=np.empty((n_moves, 2), np.int32),
        by_cost=heaps(n_moves),
    )
    excess, via, reached = (np.zeros(k + 1, np.int64) for _ in range(3))
    distances, via_costs = np.empty(k + 1), np.empty(k + 1)
    return graph, Search(quotas, excess, distances, via, via_costs, reached, heaps(n_edges))


def augment(problem: Problem, graph: Graph, search: Search) -> bool:
    """Start from any flows and prices. If it returns False, go on with a new workspace."""
    for sweep in range(_MOST_SWEEPS + 1 if search.quotas[0] == _NONE else 0):
        _move_to_cheapest(problem)
        if sweep == _MOST_SWEEPS or not _step_prices(problem, search.excess):
            break
    _connect_sink(problem, graph, search)
    for arc in range(len(problem.flows)):
        if problem.flows[arc]:
            _add_moves(problem, graph, arc)

    for _ in range(_EDGES_BEFORE_A_PAUSE // graph.counts[0] + 1):
        n_reached = _find_paths(problem, graph, search)
        if not n_reached:
            return True
        for place in range(n_reached):
            node = search.reached[place]
            while search.excess[node] < 0 and _send(problem, graph, search, node):
                if graph.counts[1] > graph.most_moves:
                    return False
    return False


def _move_to_cheapest(problem: Problem) -> None:
    """Move all weight to its row's cheapest arc, unless it lies on one that ties."""
    rows, clusters, costs = problem.rows, problem.clusters, problem.costs
    flows, prices = problem.flows, problem.prices
    end = 0
    while end < len(flows):
        first, best, lowest = end, end, np.inf
        while end < len(flows) and rows[end] == rows[first]:
            if costs[end] + prices[clusters[end]] < lowest:
                best, lowest = end, costs[end] + prices[clusters[end]]
            end += 1
        for arc in range(first, end):
            if flows[arc] and costs[arc] + prices[clusters[arc]] > lowest:
                _shift(problem, arc, best, flows[arc])


def _step_prices(problem: Problem, last_excess: np.ndarray) -> bool:
    """Raise the prices of clusters with too much, and lower the others', unless little is amiss.

    A path moves one row, where this moves many. A step grows until it overshoots, as in Rprop.
    """
    prices, steps, total = problem.prices, problem.steps, 0.0
    for cluster in range(len(steps)):
        if steps[cluster]:
            total += abs(problem.loads[cluster] - _quota(problem, cluster))
    if total <= problem.small_excess:
        return False
    for cluster in range(len(steps)):
        excess = problem.loads[cluster] - _quota(problem, cluster)
        if excess and last_excess[cluster]:
            steps[cluster] *= _FASTER if (excess > 0) == (last_excess[cluster] > 0) else _SLOWER
        last_excess[cluster], price = excess, prices[cluster]
        if excess:
            prices[cluster] += steps[cluster] if excess > 0 else -steps[cluster]
        # The quota jumps from one bound to the other at a price of 0, so a step ends there.
        if min(price, prices[cluster]) < 0 < max(price, prices[cluster]):
            prices[cluster] *= problem.most - problem.least <= 1
    return True


def _quota(problem: Problem, cluster: int) -> int:
    """The quota that the cluster's price allows and that is nearest to its load."""
    price = problem.prices[cluster] - problem.prices[-1]
    least = problem.most if price > 0 else problem.least
    most = problem.least if price < 0 else problem.most
    return min(max(problem.loads[cluster], least), most)


def _connect_sink(problem: Problem, graph: Graph, search: Search) -> None:
    sink = len(problem.loads)
    for cluster in range(sink):
        _add_edge(graph, cluster, sink)
        _add_edge(graph, sink, cluster)
        quota = search.quotas[cluster]
        quota = _quota(problem, cluster) if quota == _NONE else quota
        _set_quota(problem, graph, search, cluster, quota)
        search.excess[cluster] = problem.loads[cluster] - quota
        search.excess[sink] -= search.excess[cluster]


def _set_quota(problem: Problem, graph: Graph, search: Search, cluster: int, quota: int) -> None:
    search.quotas[cluster] = quota
    graph.edge_costs[2 * cluster] = 0.0 if quota < problem.most else np.inf
    graph.edge_costs[2 * cluster + 1] = 0.0 if quota > problem.least else np.inf


def _find_paths(problem: Problem, graph: Graph, search: Search) -> int:
    """Search from every node with an excess, and raise prices until the paths found are free.

    It returns how many nodes it reached, up to the last that is short of weight.
    """
    prices, edges = problem.prices, graph.edges
    distances, reached = search.distances, search.reached
    n_reached = n_short = n_useful = 0
    for node in range(len(prices)):
        distances[node], search.via[node] = np.inf, _NONE
        n_short += search.excess[node] < 0
        if search.excess[node] > 0:
            distances[node], reached[n_reached] = 0.0, node
            n_reached += 1

    top, n_scanned = _NONE, 0
    while n_short and (n_scanned < n_reached or top != _NONE):
        if n_scanned < n_reached:
            tail, n_scanned = reached[n_scanned], n_scanned + 1
            edge = graph.first_edges[tail]
            while edge != _NONE:
                head = edges[edge, _HEAD]
                # Rounding can leave a length just below zero.
                length = max(graph.edge_costs[edge] + (prices[head] - prices[tail]), 0.0)
                if distances[tail] + length < distances[head]:
                    distances[head], search.via[head] = distances[tail] + length, edge
                    search.via_costs[head] = graph.edge_costs[edge]
                    top = _push(search.queue, top, edge, distances[head])
                edge = edges[edge, _NEXT]
        else:
            edge, head, top = top, edges[top, _HEAD], _pop(search.queue, top)
            if search.via[head] == edge:
                reached[n_reached], n_reached = head, n_reached + 1
                if search.excess[head] < 0:
                    n_short, n_useful = n_short - 1, n_reached

    for place in range(n_useful):
        prices[reached[place]] += distances[reached[n_useful - 1]] - distances[reached[place]]
    return n_useful


def _send(problem: Problem, graph: Graph, search: Search, target: int) -> bool:
    """Send all that the path to ``target`` can carry, if it is still free and has any to send."""
    edges, sink = graph.edges, len(problem.loads)
    amount, source = -search.excess[target], target
    while search.via[source] != _NONE:
        edge = search.via[source]
        if graph.edge_costs[edge] > search.via_costs[source]:
            return False
        if edge >= 2 * sink:
            loser, earlier = graph.moves[edges[edge, _BEST], 0], search.via[edges[edge, _TAIL]]
            arrival = _NONE if earlier == _NONE else edges[earlier, _BEST]
            # A row that only passes through needs no weight here. A trace would set the pace.
            passes_through = arrival != _NONE and graph.moves[arrival, 1] == loser
            room = amount if passes_through else problem.flows[loser]
        elif edge % 2:
            room = search.quotas[edge // 2] - problem.least
        else:
            room = problem.most - search.quotas[edge // 2]
        amount, source = min(amount, room), edges[edge, _TAIL]
    amount = min(amount, search.excess[source])
    if amount == 0:
        return False

    search.excess[source] -= amount
    search.excess[target] += amount
    # A move changes only the edges out of its two clusters, so going backwards spoils none to come.
    while target != source:
        edge = search.via[target]
        if edge >= 2 * sink:
            _make_move(problem, graph, edges[edge, _BEST], amount)
        else:
            quota = search.quotas[edge // 2] + (-amount if edge % 2 else amount)
            _set_quota(problem, graph, search, edge // 2, quota)
        target = edges[edge, _TAIL]
    return True


def _make_move(problem: Problem, graph: Graph, move: int, amount: int) -> None:
    loser, gainer = graph.moves[move, 0], graph.moves[move, 1]
    _shift(problem, loser, gainer, amount)
    if problem.flows[gainer] == amount:
        _add_moves(problem, graph, gainer)
    first, end = _span(problem.rows, loser)
    for arc in range(first, end):
        if arc != loser:
            # A move with no weight behind it stays in its heap until it comes to the top.
            edge = _edge_between(graph, problem.clusters[loser], problem.clusters[arc])
            best = graph.edges[edge, _BEST]
            while best != _NONE and not problem.flows[graph.moves[best, 0]]:
                best = _pop(graph.by_cost, best)
            _set_best(graph, edge, best)


def _add_moves(problem: Problem, graph: Graph, loser: int) -> None:
    """Offer the moves from an arc that has weight to each other arc of its row."""
    first, end = _span(problem.rows, loser)
    for gainer in range(first, end):
        if gainer != loser:
            move, cost = graph.counts[1], problem.costs[gainer] - problem.costs[loser]
            graph.counts[1], graph.moves[move, 0], graph.moves[move, 1] = move + 1, loser, gainer
            edge = _edge_between(graph, problem.clusters[loser], problem.clusters[gainer])
            _set_best(graph, edge, _push(graph.by_cost, graph.edges[edge, _BEST], move, cost))


def _shift(problem: Problem, loser: int, gainer: int, amount: int) -> None:
    problem.flows[loser] -= amount
    problem.flows[gainer] += amount
    problem.loads[problem.clusters[loser]] -= amount
    problem.loads[problem.clusters[gainer]] += amount


def _span(rows: np.ndarray, arc: int) -> tuple[int, int]:
    """Where the arcs of this one's row begin and end."""
    first, end = arc, arc + 1
    while first and rows[first - 1] == rows[arc]:
        first -= 1
    while end < len(rows) and rows[end] == rows[arc]:
        end += 1
    return first, end


def _set_best(graph: Graph, edge: int, move: int) -> None:
    graph.edges[edge, _BEST] = move
    graph.edge_costs[edge] = np.inf if move == _NONE else graph.by_cost.keys[move]


def _edge_between(graph: Graph, tail: int, head: int) -> int:
    table, edges = graph.table, graph.edges
    place = (tail * len(graph.first_edges) + head) * 40_503 & (len(table) - 1)
    while table[place] != _NONE:
        if edges[table[place], _TAIL] == tail and edges[table[place], _HEAD] == head:
            return table[place]
        place = (place + 1) & (len(table) - 1)
    table[place] = _add_edge(graph, tail, head)
    return table[place]


def _add_edge(graph: Graph, tail: int, head: int) -> int:
    edge, edges = graph.counts[0], graph.edges
    edges[edge, _TAIL], edges[edge, _HEAD], edges[edge, _BEST] = tail, head, _NONE
    edges[edge, _NEXT], graph.first_edges[tail] = graph.first_edges[tail], edge
    graph.counts[0] = edge + 1
    return edge


def _push(heaps: Heaps, top: int, item: int, key: float) -> int:
    heaps.keys[item], heaps.children[item] = key, _NONE
    return _meld(heaps, top, item)


def _pop(heaps: Heaps, top: int) -> int:
    """The top of what is left: the children are melded in pairs, and then the pairs into one."""
    siblings, child, pairs = heaps.siblings, heaps.children[top], _NONE
    while child != _NONE:
        other = siblings[child]
        following = _NONE if other == _NONE else siblings[other]
        pair = _meld(heaps, other, child)
        siblings[pair], pairs, child = pairs, pair, following
    rest = _NONE
    while pairs != _NONE:
        following = siblings[pairs]
        rest, pairs = _meld(heaps, rest, pairs), following
    return rest


def _meld(heaps: Heaps, top: int, other: int) -> int:
    if top == _NONE:
        return other
    if heaps.keys[other] <= heaps.keys[top]:
        top, other = other, top
    heaps.siblings[other], heaps.children[top] = heaps.children[top], other
    return top

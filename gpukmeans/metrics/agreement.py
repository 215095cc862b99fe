"""How well clusters agree with true classes. Each score is 1 for a perfect clustering.

``y`` holds the classes and ``labels`` the clusters: numbers, strings or any hashable values.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gpukmeans.inputs.parameters import one_of
from gpukmeans.metrics.table import Contingency, contingency

_MOST_IN_SUBSETS = 10
_MOST_CELLS_IN_SUBSETS = 200
_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}


def purity(y: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows in their cluster's most frequent class. Clusters may share a class."""
    return _purity(contingency(y, labels))


def accuracy(y: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows that are right under the best one-to-one match of clusters to classes."""
    return _accuracy(contingency(y, labels))


def nmi(y: ArrayLike, labels: ArrayLike, *, average_method: str = "arithmetic") -> float:
    """Mutual information, over the "arithmetic", "geometric", "min" or "max" of the entropies."""
    return _nmi(contingency(y, labels), one_of("average_method", average_method, _AVERAGES))


def ari(y: ArrayLike, labels: ArrayLike) -> float:
    """The Rand index adjusted for chance (Hubert and Arabie, 1985): about 0 for random labels."""
    return _ari(contingency(y, labels))


def normalized_mutual_info_score(
    labels_true: ArrayLike, labels_pred: ArrayLike, *, average_method: str = "arithmetic"
) -> float:
    """``nmi``, with scikit-learn's names."""
    return nmi(labels_true, labels_pred, average_method=average_method)


def adjusted_rand_score(labels_true: ArrayLike, labels_pred: ArrayLike) -> float:
    """``ari``, with scikit-learn's names."""
    return ari(labels_true, labels_pred)


def scores(table: Contingency) -> dict[str, float]:
    """All four scores by name, from one table."""
    return {
        "purity": _purity(table),
        "accuracy": _accuracy(table),
        "nmi": _nmi(table),
        "ari": _ari(table),
    }


def _purity(table: Contingency) -> float:
    return int(table.majority().counts.sum()) / table.n_rows


def _accuracy(table: Contingency) -> float:
    fewer, more = sorted([len(table.classes), len(table.clusters)])
    is_small = fewer <= _MOST_IN_SUBSETS and fewer * more <= _MOST_CELLS_IN_SUBSETS
    return (_matched_by_subsets if is_small else _matched_by_scipy)(table) / table.n_rows


def _matched_by_subsets(table: Contingency) -> int:
    """The most rows in a match. It takes a millisecond, where importing SciPy takes hundreds."""
    counts = max(table.dense(), table.dense().T, key=len)
    # The best match of the lines so far to each subset of the columns, whose bits are its index.
    best = np.zeros(1 << counts.shape[1], np.int64)
    for line in counts:
        before = best.copy()
        for column in np.flatnonzero(line):
            halves = -1, 2, 1 << column
            without, with_it = before.reshape(halves)[:, 0], best.reshape(halves)[:, 1]
            np.maximum(with_it, without + line[column], out=with_it)
    return int(best[-1])


def _matched_by_scipy(table: Contingency) -> int:
    # This solver takes a sparse table, and imports in about half the time of scipy.optimize's.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Its time grows with the rows of the graph, so the side with fewer labels supplies them.
    rows, columns = sorted([table.class_index, table.cluster_index], key=np.max)
    n_rows, n_columns = rows.max() + 1, columns.max() + 1

    # It must match every row, so each row gets a spare column that stands for "no match".
    # A weight of 0 would mean no edge, so every weight is raised by 1.
    spare = np.arange(n_rows)
    weights = np.concatenate([table.counts + 1.0, np.ones(n_rows)])
    cells = np.concatenate([[rows, columns], [spare, n_columns + spare]], axis=1, dtype=np.int32)
    graph = csr_array((weights, tuple(cells)))
    matched = min_weight_full_bipartite_matching(graph, maximize=True)
    return int(graph[matched].sum() - n_rows)


def _nmi(table: Contingency, average: str = "arithmetic") -> float:
    if len(table.counts) == len(table.classes) == len(table.clusters):
        return 1.0  # The same partition. With one group, both entropies would be 0.
    if min(len(table.classes), len(table.clusters)) == 1:
        return 0.0
    entropies = _entropy(table.class_sizes), _entropy(table.cluster_sizes)
    mutual_information = max(0.0, sum(entropies) - _entropy(table.counts))
    return min(mutual_information / _AVERAGES[average](*entropies), 1.0)


def _entropy(sizes: np.ndarray) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum())


def _ari(table: Contingency) -> float:
    # Python's integers, because these products pass 64 bits at about 80,000 rows.
    all_pairs = table.n_rows * (table.n_rows - 1) // 2
    in_both = _pairs_within(table.counts)
    in_class = _pairs_within(table.class_sizes)
    in_cluster = _pairs_within(table.cluster_sizes)
    if in_both == in_class == in_cluster:
        return 1.0  # The same partition, for which the ratio can be 0 / 0.
    by_chance = 2 * in_class * in_cluster
    return (2 * in_both * all_pairs - by_chance) / ((in_class + in_cluster) * all_pairs - by_chance)


def _pairs_within(sizes: np.ndarray) -> int:
    return sum(size * (size - 1) // 2 for size in sizes.tolist())

"""Measures of an answer. Costs are in float64, since each library rounds its own differently."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches

_BLOCK_VALUES = 1 << 22


def cost(X: Any, centers: np.ndarray, metric: str = "euclidean") -> float:
    """The cost with each row at its nearest centre."""
    centers = centers.astype(np.float64)
    step = max(1, _BLOCK_VALUES // (len(centers) if issparse(X) else max(centers.shape)))
    options = {"squared": True} if metric == "euclidean" else {}
    blocks = (X[rows].astype(np.float64) for rows in gen_batches(X.shape[0], step))
    return sum(pairwise_distances(b, centers, metric, **options).min(axis=1).sum() for b in blocks)


def cost_of_labels(X: np.ndarray, labels: np.ndarray, centers: np.ndarray | None = None) -> float:
    """The cost with each row at the centre that it was given, or else at its cluster's mean."""
    total = 0.0
    for label in np.unique(labels):
        members = X[labels == label].astype(np.float64)
        center = members.mean(axis=0) if centers is None else centers[label]
        total += np.square(members - center).sum()
    return total


def ivf_recall(
    queries: np.ndarray, neighbors: np.ndarray, centers: np.ndarray, labels: np.ndarray, rows: float
) -> float:
    """The share of the queries' true ``neighbors`` that an IVF index finds by scanning ``rows``.

    A query scans the lists of its nearest centres in turn, and the last of them only in part. So
    an index gains nothing by having longer lists, as it would for an equal number of probes.
    """
    sizes = np.bincount(labels, minlength=len(centers))
    order = pairwise_distances(queries, centers).argsort(axis=1)
    ahead = np.empty_like(order)  # For each query and list, the rows that are scanned before it.
    np.put_along_axis(ahead, order, sizes[order].cumsum(axis=1) - sizes[order], axis=1)
    lists = labels[neighbors]
    return ((rows - np.take_along_axis(ahead, lists, axis=1)) / sizes[lists]).clip(0, 1).mean()

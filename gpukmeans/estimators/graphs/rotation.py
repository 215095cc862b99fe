"""Clusters from a rotation of the embedding, with no random start."""

import numpy as np
from scipy import linalg

from gpukmeans.core.batches import sum_by_group

_MOST_ROUNDS = 30


def cluster_qr(points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Rows of length 1, turned so that each one's largest entry is its cluster.

    The axes go as near as they can to the rows that a pivoted QR picks (Damle, Minden and Ying,
    2019), which it does at their own ``lengths``.
    """
    return abs(points @ _pivot_axes(points * lengths[:, None]).T)


def discretize(points: np.ndarray) -> np.ndarray:
    """The same, by labelling the rows and turning the axes in turn (Yu and Shi, 2003)."""
    axes = _pivot_axes(points)
    for _ in range(_MOST_ROUNDS):
        labels = (points @ axes.T).argmax(axis=1)
        earlier, axes = axes, linalg.polar(sum_by_group(points, labels, len(axes)))[0]
        if (axes == earlier).all():
            break
    return points @ axes.T


def _pivot_axes(points: np.ndarray) -> np.ndarray:
    pivots = linalg.qr(points.T, mode="r", pivoting=True)[1][: points.shape[1]]
    return linalg.polar(points[pivots])[0]

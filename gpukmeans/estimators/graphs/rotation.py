"""Clusters from a rotation of the embedding, with no random start."""

import numpy as np
from scipy import linalg

from gpukmeans.core.batches import sum_by_group

_MOST_ROUNDS = 30


def orthonormal_centers(points: np.ndarray) -> np.ndarray:
    """A centre for each column of some rows of length 1.

    It starts from the rows that a pivoted QR picks (Damle, Minden and Ying, 2019), and then labels
    the rows and rotates the centres by turns (Yu and Shi, 2003).
    """
    k = points.shape[1]
    centers = linalg.polar(points[linalg.qr(points.T, mode="r", pivoting=True)[1][:k]])[0]
    for _ in range(_MOST_ROUNDS):
        labels = (points @ centers.T).argmax(axis=1)
        earlier, centers = centers, linalg.polar(sum_by_group(points, labels, k))[0]
        if (centers == earlier).all():
            break
    return centers

"""K-means as a first course writes it, with a loop over rows and one over centres.

Both versions go on until the centres stand still, and give an empty cluster the farthest row.
Each returns its seconds, and then the labels and the number of iterations.
"""

import math
import subprocess
from pathlib import Path

import numpy as np
from scipy.io import loadmat, savemat

from bench.measure import Timed, timed


def in_python(X: np.ndarray, start: np.ndarray) -> Timed:
    rows, centers = (list(map(tuple, each.astype(float).tolist())) for each in (X, start))
    return timed(lambda: _kmeans(rows, centers))


def in_octave(X: np.ndarray, start: np.ndarray) -> Timed:
    """Octave times itself, so starting it and passing the data are left out."""
    script = (
        "load job.mat; tic; [labels, n_iter] = kmeans_loops(images, centers); seconds = toc;"
        "save -v7 result.mat labels n_iter seconds"
    )
    savemat("job.mat", {"images": X.T.astype(float), "centers": start.T.astype(float)})
    options = ["--norc", "--no-history", "--path", str(Path(__file__).parent)]
    subprocess.run(["octave-cli", *options, "--eval", script], check=True)
    result = loadmat("result.mat", squeeze_me=True)
    return Timed(result["seconds"], (result["labels"].astype(int) - 1, int(result["n_iter"])))


def _kmeans(rows: list[tuple], centers: list[tuple]) -> tuple[np.ndarray, int]:
    n_iter = 0
    while True:
        n_iter += 1
        labels, nearest = [], []
        for row in rows:
            distances = [math.dist(row, center) for center in centers]
            nearest.append(min(distances))
            labels.append(distances.index(nearest[-1]))
        for cluster in range(len(centers)):
            if cluster not in labels:
                farthest = nearest.index(max(nearest))
                labels[farthest], nearest[farthest] = cluster, 0
        moved = []
        for cluster in range(len(centers)):
            members = [row for row, label in zip(rows, labels, strict=True) if label == cluster]
            moved.append(tuple(sum(column) / len(members) for column in zip(*members, strict=True)))
        if moved == centers:
            return np.array(labels), n_iter
        centers = moved

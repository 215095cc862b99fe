"""What the tests of the CPU's searches share."""

from gpukmeans.backends.cpu import points, tasks
from gpukmeans.core.metric import COSINE, MANHATTAN, SQUARED_EUCLIDEAN

METRICS = {"euclidean": SQUARED_EUCLIDEAN, "manhattan": MANHATTAN, "cosine": COSINE}


def as_if_large(monkeypatch):
    """Small jobs would get no filter, and one thread."""
    monkeypatch.setattr(points, "_BRUTE_FORCE_ONCE", 0)
    monkeypatch.setattr(points, "_BRUTE_FORCE_OFTEN", 0)
    monkeypatch.setattr(tasks, "_WORTH_A_THREAD", 20_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


def wandering_centers(rows, k, rng):
    """Small moves, which lean on the bounds, among jumps, twins and moves that change nothing."""
    centers = rows[rng.integers(len(rows), size=k)]
    for share in (0, 0.5, 1e-3, 1e-7, 0, 1, 0.05, 1e-12):
        moving = rng.random((k, 1)) < 0.7
        centers = centers + share * moving * (rows[rng.integers(len(rows), size=k)] - centers)
        centers[-1] = centers[0]
        yield centers

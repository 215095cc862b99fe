"""The fused steps, where every round is shared among threads."""

import numpy as np
import pytest

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints, steps
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.metric import COSINE
from gpukmeans.core.step import Rule, State, Tolerance, means, unit_means
from tests.backends.searching import METRICS, as_if_large
from tests.samples import blobs


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n", "d", "k", "n_copies"), [(6000, 3, 150, 1), (2600, 131, 40, 2)])
def test_threads_that_share_sums_stay_in_the_kernel(n, d, k, n_copies, metric, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.setenv("OMP_NUM_THREADS", "16")
    monkeypatch.setattr(steps, "_CELLS_IN_A_CHUNK", 1)
    X = blobs(n, d, 5).astype(np.float32)
    start = X[:k].astype(float)
    start[1] = start[0]  # So a cluster is empty, and the steps halt for it.
    rule = Rule(unit_means if metric == "cosine" else means, Tolerance.of(0), 4)
    for weights in None, np.arange(n) % 4 / 3:
        expected = lloyd(ArrayPoints(X, weights, METRICS[metric]), start, rule)
        points = CpuPoints(X, weights, METRICS[metric])
        with monkeypatch.context() as patch:
            patch.delattr(ArrayPoints, "advance")
            found = lloyd(points, start, rule)
        assert found.centers.tobytes() == expected.centers.tobytes()
        assert (found.labelling.labels == expected.labelling.labels).all()
        assert len(points._sums.accumulators.locks) == n_copies


def test_a_mean_with_no_direction_leaves_its_centre():
    X = np.array([[1.0, 0, 0], [-1, 0, 0], [0, -3, 4]])
    start = np.array([[0.0, 1, 0], [0, -1, 0]])
    rule = Rule(unit_means, Tolerance.of(0), 1)
    found = CpuPoints(X, None, COSINE).advance(State.at(start), rule, 1)
    assert (found.centers[0] == start[0]).all()
    np.testing.assert_allclose(found.centers[1], [0, -0.6, 0.8])

"""The fused steps, where every round is shared among threads."""

import numpy as np
import pytest

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints, CpuStream, steps
from gpukmeans.backends.cpu.search import plan
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.metric import COSINE
from gpukmeans.core.minibatch import Stream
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


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("d", "k"), [(3, 70), (131, 7), (131, 100)])
def test_fused_batches_give_the_plain_streams_bits(d, k, metric, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.setattr(plan, "_FEWEST_TERMS_FOR_INT8", 0 if metric == "cosine" else 10**9)
    X = blobs(6 * 150, d, 5).astype(np.float32)
    X[300, 0], X[450] = 1e-30, 0  # One batch needs more limbs, and one has a blank row.
    weights = np.where(np.arange(k) % 2, 3.7, 1e-30)
    weights[0] = 0  # A starved centre sends a batch to the plain code.
    plain, fused = (each(X[-k:].astype(float), weights) for each in (Stream, CpuStream))
    for rows in np.split(X, 6):
        expected = plain.absorb(ArrayPoints(rows, None, METRICS[metric]), 0)
        assert (fused.absorb(CpuPoints(rows, None, METRICS[metric]), 0) == expected).all()
        assert fused.centers.tobytes() == plain.centers.tobytes()
        assert (fused.weights == plain.weights).all()
    assert fused._search is not None


def test_a_mean_with_no_direction_leaves_its_centre():
    X = np.array([[1.0, 0, 0], [-1, 0, 0], [0, -3, 4]])
    start = np.array([[0.0, 1, 0], [0, -1, 0]])
    rule = Rule(unit_means, Tolerance.of(0), 1)
    found = CpuPoints(X, None, COSINE).advance(State.at(start), rule, 1)
    assert (found.centers[0] == start[0]).all()
    np.testing.assert_allclose(found.centers[1], [0, -0.6, 0.8])

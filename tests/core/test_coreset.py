import numpy as np
import pytest

from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core.coreset import AssignedRows
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from tests import reference
from tests.samples import blobs


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("weighted", [False, True])
def test_a_coreset_has_the_cost_of_all_the_rows_at_other_centres(seed, weighted):
    rng = np.random.default_rng(seed)
    X = blobs(20_000, 3, 6)
    X[:3] += 3000  # These decide the cost, and a uniform sample would miss them.
    weights = rng.integers(1, 4, len(X)) * 1.0 if weighted else np.ones(len(X))
    points = CpuPoints(X, weights if weighted else None, SQUARED_EUCLIDEAN)
    coreset = AssignedRows.of(points, X[10:16].copy(), rng).coreset(points, 1000, rng)
    assert coreset.shape[0] <= 1000
    for centers in X[20:26].copy(), X[:9].copy():
        expected = reference.distances(X, centers).min(axis=1) @ weights
        assert coreset.partition(centers).labelling().inertia == pytest.approx(expected, rel=0.1)

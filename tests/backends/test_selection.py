"""The CPU's medians by selection and by counting, against NumPy's."""

import numpy as np
import pytest

from gpukmeans.backends.cpu import CpuPoints, medians, selection
from gpukmeans.core.metric import MANHATTAN
from tests.samples import KINDS, awkward


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("slab_cells", [100, 1 << 22])
def test_medians_of_clusters_of_every_small_size(monkeypatch, kind, slab_cells):
    monkeypatch.setattr(selection, "_SLAB_CELLS", slab_cells)
    monkeypatch.setattr(selection, "_LEAST_TASK_CELLS", slab_cells)
    monkeypatch.setattr(selection, "_RUN_ROWS", slab_cells)
    sizes = [*range(1, 12), 200, 301]
    labels = np.random.default_rng(0).permutation(np.arange(13, dtype=np.int32).repeat(sizes))
    X = awkward(kind, len(labels), 19)
    X[:, 0], X[:, 1] = X[0, 0], np.sort(X[:, 1])
    found = CpuPoints(X, None, MANHATTAN).medians(labels, 14)
    expected = [np.median(X[labels == each].astype(np.float64), axis=0) for each in range(13)]
    assert (found[:13] == expected).all()


@pytest.mark.parametrize("weight", [None, 1 / 3])
def test_medians_of_bytes_follow_the_labels(weight, monkeypatch):
    monkeypatch.setattr(medians, "_TASK_ROWS", 1000)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    rng, n = np.random.default_rng(0), 20_000
    X = rng.choice(np.uint8([0, 3, 200, 255]), (n, 5))
    X[:, 0], X[:, 1] = 255, np.arange(n) // 2 % 2 * 9  # The weight splits exactly in half.
    points = CpuPoints(X, weight and np.full(n, weight), MANHATTAN)
    for labels in np.arange(n, dtype=np.int32) % 2, rng.integers(2, size=n, dtype=np.int32):
        expected = [np.median(X[labels == each], axis=0) for each in range(2)]
        assert (points.medians(labels, 2) == expected).all()
    assert points._medians._counts is not None

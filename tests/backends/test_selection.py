"""The CPU's medians by selection, against NumPy's."""

import numpy as np
import pytest

from gpukmeans.backends.cpu import CpuPoints, selection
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

import numpy as np
import pytest

from gpukmeans.backends.cpu import few_axes
from tests.samples import awkward


@pytest.mark.parametrize("shape", [(1, 64, 1), (50, 67, 5), (31, 200, 11)])
@pytest.mark.parametrize("kind", ["bytes", "far float32"])
def test_it_equals_the_centred_product(kind, shape):
    n_rows, n_columns, n_axes = shape
    X, axes = awkward(kind, n_rows, n_columns), awkward("float64", n_columns, n_axes)
    origin = X[0] + np.float64(0.3)
    found = few_axes.project(X, np.pad(origin, (0, -n_columns % 8)), axes)
    np.testing.assert_allclose(found, (X - origin) @ axes, atol=1e-9)

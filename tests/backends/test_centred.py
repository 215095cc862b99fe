"""Products of centred rows, on the array backend and the tuned one, against their definitions."""

import numpy as np
import pytest

from gpukmeans.backends.cpu import centred, storage
from gpukmeans.core.centred import Centred
from tests.samples import awkward


def assert_close(found, expected, scale):
    assert found.shape == expected.shape
    assert (abs(found - expected) <= 1e-13 * scale).all()


def check(kind, X, n_groups, n_axes):
    rng = np.random.default_rng(0)
    groups, axes = rng.integers(n_groups, size=len(X)), rng.normal(size=(X.shape[1], n_axes))
    origins = X[:n_groups].astype(np.float64)
    rows = X - origins[groups]
    sizes, members = abs(rows), groups == np.arange(n_groups)[:, None]

    sums, products = kind(origins).products(X, groups)
    assert_close(sums, members @ rows, members @ sizes)
    assert_close(products, rows.T @ rows, sizes.T @ sizes)
    sums, squares = kind(origins).squares(X, groups)
    assert_close(sums, members @ rows, members @ sizes)
    assert_close(squares, (rows**2).sum(axis=0), squares)
    (scattered,) = kind(origins, axes).scattered(X, groups)
    assert_close(scattered, rows.T @ rows @ axes, sizes.T @ sizes @ abs(axes))
    rows = X - origins[0]
    assert_close(kind(origins[:1], axes).scores(X), rows @ axes, abs(rows) @ abs(axes))


@pytest.mark.parametrize("kind", [Centred, centred.CpuCentred])
@pytest.mark.parametrize("data", ["far float32", "far float64", "mixed units"])
@pytest.mark.parametrize(
    ("n", "d", "n_groups", "n_axes"),
    [(3, 1, 1, 1), (101, 8, 1, 9), (250, 13, 40, 2), (97, 48, 3, 20), (30, 260, 2, 70)],
)
def test_products_keep_the_digits_of_float64(monkeypatch, kind, data, n, d, n_groups, n_axes):
    monkeypatch.setattr(centred, "_TASK_CELLS", 1)
    monkeypatch.setattr(centred, "_TASK_ROWS", 60)
    monkeypatch.setattr(centred, "_BLAS_TASK_ROWS", 9)
    check(kind, awkward(data, n, d), n_groups, n_axes)


def test_rows_are_read_where_they_lie(monkeypatch):
    monkeypatch.setattr(storage, "_SMALL_CELLS", 0)
    check(centred.CpuCentred, awkward("float16", 60, 22)[::-1, ::2], 3, 2)

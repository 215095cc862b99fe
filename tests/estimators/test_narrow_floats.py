"""float32 results, and rows of bfloat16 and float8."""

import sys
import tracemalloc
from types import SimpleNamespace

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from scipy import sparse

from gpukmeans import LDA, PCA, InputError, KMeans, KMedians, MiniBatchKMeans, load_model, metrics
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core.metric import COSINE, EUCLIDEAN
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.sums import Extent
from tests import fake_gpu, reference
from tests.samples import KINDS, awkward, blobs

BFLOAT16 = ml_dtypes.bfloat16


@pytest.mark.parametrize("metric", [EUCLIDEAN, COSINE], ids=["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [name for name in KINDS if not name.endswith("e float64")])
def test_the_float32_kernel_gives_the_rounded_reference(kind, metric):
    convert = InFloat32(metric.distance)
    for n, d, k in (20_001, 19, 3), (1500, 70, 21):
        X = awkward(kind, n, d).astype(np.float32)
        X[5] = 0
        points = CpuPoints(X, None, metric)
        centers = points.take(np.arange(10, 10 + k))
        centers[1:] *= 1 + 1e-9 * np.arange(k - 1)[:, None] ** 5
        expected = points.map_distances(centers, lambda table: convert(table))
        np.testing.assert_array_equal(points.map_distances(centers, convert), expected, strict=True)


def test_distances_that_lie_halfway_between_two_float32():
    rng = np.random.default_rng(0)
    X = np.full((40_000, 8), 0.5, np.float32)
    X[:, 0] = rng.uniform(1, 2, len(X))
    centers = rng.normal(size=(4, 8))
    centers[0] = 2.0**-24, *X[0, 1:]
    found = CpuPoints(X, None, EUCLIDEAN).map_distances(centers, InFloat32(EUCLIDEAN.distance))
    assert (found[:, 0] == (X[:, 0] - centers[0, 0]).astype(np.float32)).all()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, 70)])
@pytest.mark.parametrize("model", [KMeans(3), KMedians(3), PCA(2), LDA()], ids=repr)
def test_float32_results_are_right_far_from_the_origin(model, store):
    X = (3000 + blobs(200, 5, 3)).astype(np.float32)
    model.fit(X, np.arange(200) % 3)
    exact, found = model.transform(X.astype(float)), model.transform(store(X))
    assert (exact.dtype, found.dtype, np.asarray(found).dtype) == ("f8", "f4", "f4")
    np.testing.assert_allclose(np.asarray(found), exact, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("store", [np.asarray, lambda X: da.from_array(X, 70)])
@pytest.mark.parametrize("dtype", [BFLOAT16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("kind", [KMeans, KMedians, MiniBatchKMeans])
def test_narrow_floats_give_the_bits_of_float32(kind, dtype, store):
    X = blobs(200, 5, 3).astype(dtype)
    ours, wide = (kind(3, n_init=1, random_state=0).fit(x) for x in (store(X), X.astype("f4")))
    assert (ours.cluster_centers_ == wide.cluster_centers_).all()
    found = np.asarray(ours.transform(store(X)))
    np.testing.assert_array_equal(found, wide.transform(X.astype("f4")), strict=True)


def test_bfloat16_in_projections_and_scores():
    X, y = blobs(200, 5, 3).astype(BFLOAT16), np.arange(200) % 3
    for model in PCA(2), LDA():
        np.testing.assert_allclose(
            model.fit_transform(X, y), model.fit_transform(X.astype("f4"), y)
        )
    assert metrics.silhouette(X, y) == pytest.approx(metrics.silhouette(X.astype("f4"), y))
    X[7, 2] = np.nan
    with pytest.raises(InputError, match="NaN at row 7, column 2"):
        KMeans(3).fit(X)


def test_kernels_read_a_map_of_bfloat16_in_place(tmp_path):
    X = np.memmap(tmp_path / "rows", BFLOAT16, "w+", shape=(9000, 256))
    X[:] = blobs(*X.shape, 3)
    centers = X[:3].astype(float)
    CpuPoints(X, None, EUCLIDEAN).partition(centers).distances()
    tracemalloc.start()
    points = CpuPoints(X, None, EUCLIDEAN)
    distances, extent = points.partition(centers).distances(), points.extent
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert extent == Extent.of(X)
    np.testing.assert_allclose(
        distances[:500], reference.distances(X[:500].astype(float), centers).min(axis=1)
    )


def test_a_tensor_of_bfloat16(monkeypatch):
    X = blobs(50, 4, 2).astype(BFLOAT16)

    class Tensor:
        dtype, itemsize = "torch.bfloat16", 2

        def view(self, dtype):
            return SimpleNamespace(numpy=lambda: X.view(dtype))

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, int16=np.int16))
    assert (
        KMeans(2, random_state=0).fit(Tensor()).inertia_
        == KMeans(2, random_state=0).fit(X).inertia_
    )


def test_on_a_gpu():
    fake_gpu.require_emulator()
    X, y = blobs(60, 4, 3).astype(BFLOAT16), np.arange(60) % 3
    for model in KMeans(3, init=X[:3]), PCA(2), LDA():
        expected = model.set_params(device="cpu").fit_transform(X, y)
        with fake_gpu.installed():
            found = model.set_params(device="cuda").fit_transform(X, y)
        np.testing.assert_allclose(found, expected, rtol=2e-7, strict=True)


def test_a_start_of_bfloat16_is_saved_as_numbers(tmp_path):
    X = blobs(30, 2, 2).astype(BFLOAT16)
    model = KMeans(2, init=X[:2]).fit(X)
    model.save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").fit(X).inertia_ == model.inertia_

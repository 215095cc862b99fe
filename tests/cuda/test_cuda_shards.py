"""Several GPUs, and more rows than fit on them."""

import dask
import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

from gpukmeans import LDA, PCA, DeviceError, InputError, KMeans, KMedians, MiniBatchKMeans
from gpukmeans.backends.cuda import streaming
from gpukmeans.backends.sharded import dask_array
from gpukmeans.core import limited, refinement
from tests import fake_gpu
from tests.cuda import checks
from tests.samples import awkward, blobs

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize("model", ["k-means", "cosine", "k-medians", "k-means||"])
def test_three_cards_give_the_cpus_fit(model):
    with fake_gpu.installed(devices=3) as gpu:
        checks.sharded("float32", model, (100, 3, 3), None)
        assert all(card.peak and not card.used for card in gpu.devices)


@pytest.mark.parametrize(("model", "cards"), [("k-means", 1), ("cosine", 2)])
def test_rows_beyond_the_memory_stream(model, cards, monkeypatch):
    monkeypatch.setattr(streaming, "UPLOAD_BYTES", 9000)
    shape, spare = (cards * 1100, 64, 2), 450_000
    assert 8 * shape[0] * shape[1] > cards * spare
    with fake_gpu.installed(devices=cards):
        checks.sharded("float64", model, shape, spare)


@pytest.mark.parametrize(
    ("model", "weighted", "device"),
    [("k-means", False, "cuda"), ("cosine", True, "cuda"), ("k-medians", True, "cuda:0,1")],
)
def test_limits_on_size(model, weighted, device, monkeypatch):
    monkeypatch.setattr(limited, "_QUICK_MOVES", 1)
    monkeypatch.setattr(refinement, "_QUICK_BREATHS", 0)
    with fake_gpu.installed(devices=2):
        checks.limited(model, (150, 3, 3), weighted, device)


def test_what_fits_is_uploaded_once():
    X = blobs(1100, 64, 2)
    with fake_gpu.installed(memory=450_000) as gpu:
        uploaded = []
        for max_iter in 1, 2:
            gpu.uploads.clear()
            KMeans(2, init=X[:2], tol=0, max_iter=max_iter, device="cuda").fit(X)
            uploaded.append(sum(gpu.uploads))
    assert 0.5 * X.nbytes < uploaded[1] - uploaded[0] < 0.85 * X.nbytes


def test_projections_and_mini_batches_on_two_cards():
    X, y = awkward("bytes", 200, 40), np.arange(200) % 3
    with fake_gpu.installed(devices=2):
        for model in PCA(2), LDA(), MiniBatchKMeans(2, batch_size=20, max_iter=1, random_state=0):
            expected = model.set_params(device="cpu").fit_transform(X, y)
            found = model.set_params(device="cuda:1,0").fit_transform(X, y)
            assert model.device_ == "cuda:1,0"
            np.testing.assert_allclose(found, expected, atol=1e-8)


def test_cards_that_cannot_share_the_rows():
    with fake_gpu.installed(devices=2) as gpu:
        with pytest.raises(DeviceError, match="no cuda:2"):
            KMeans(2, device="cuda:0,2").fit(blobs(9, 2, 2))
        with pytest.raises(InputError, match="Name one card"):
            KMeans(2, device="cuda:0,1").fit(gpu.cupy.ones((9, 2)))


@pytest.mark.parametrize("blocks_on_gpu", [False, True])
def test_a_dask_array_on_a_gpu(blocks_on_gpu, gpu, monkeypatch):
    monkeypatch.setattr(dask_array, "SMALLEST_BLOCK_BYTES", 1)
    X = awkward("float32", 90, 3)
    lazy, params = da.from_array(X, 40), {"n_init": 1, "max_iter": 3, "random_state": 0}
    if blocks_on_gpu:
        lazy = lazy.map_blocks(gpu.cupy.asarray, meta=gpu.cupy.empty((0, 0), X.dtype))
    with dask.config.set(scheduler="synchronous"):
        model = KMeans(3, device="auto" if blocks_on_gpu else "cuda", **params).fit(lazy)
        assert model.device_ == "cuda"
        checks.same_fit(model, KMeans(3, device="cpu", **params).fit(X))


def test_medians_of_eight_byte_cells_on_two_cards():
    with fake_gpu.installed(devices=2):
        checks.sharded("float64", "k-medians", (30, 2, 2), None)


@pytest.mark.parametrize("dtype", [">f4", ">i2"])
def test_medians_of_big_endian_cells_on_two_cards(dtype):
    rows, model = (9 * blobs(30, 2, 2)).astype(dtype), KMedians(2, init=np.eye(2), max_iter=2)
    with fake_gpu.installed(devices=2):
        found = clone(model).set_params(device="cuda:0,1").fit(rows)
    checks.same_fit(found, model.set_params(device="cpu").fit(rows))

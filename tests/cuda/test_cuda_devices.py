"""Choosing a card, getting rows onto it, and what is said when that fails."""

import sys

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import (
    PCA,
    DeviceError,
    DeviceWarning,
    InputError,
    KMeans,
    KMedians,
    MiniBatchKMeans,
    choose_k,
    devices,
)
from gpukmeans.backends import cuda
from gpukmeans.backends.cuda import driver, estimates, session
from gpukmeans.backends.cuda.faults import SWITCH
from gpukmeans.estimators import kmeans
from gpukmeans.features import gradient
from gpukmeans.metrics import silhouette_samples
from tests import fake_gpu
from tests.agreement import same, same_fit
from tests.samples import awkward

pytestmark = pytest.mark.usefixtures("gpu")
ROWS = awkward("float32", 40, 3)


def fit(rows=ROWS, device="cuda", sample_weight=None, **params):
    model = KMeans(3, n_init=1, max_iter=4, random_state=0, device=device, **params)
    return model.fit(rows, sample_weight=sample_weight)


@pytest.fixture(autouse=True)
def _driver_for_cuda_12(monkeypatch):
    monkeypatch.setattr(driver, "driver_version", lambda: 12)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("machine", "device", "message"),
    [
        ({"missing": ["driver"]}, "cuda", r"does not suit .* CUDA 12\..*cupy-cuda12x\[ctk\]"),
        ({"missing": ["nvrtc"]}, "cuda", r"missing \(libnvrtc.*cupy-cuda13x\[ctk\]"),
        ({"devices": 0}, "cuda", "sees no GPU. Check CUDA_VISIBLE_DEVICES"),
        ({"compute_capability": 70}, "cuda", r"capability 7\.0, and 7\.5 .* newer card"),
        ({}, "cuda:1", r"no cuda:1\. Use cuda:0\."),
        ({"devices": 2}, "cuda:2", "Choose from cuda:0 to cuda:1"),
        ({"memory": 512}, "cuda", r"out of memory \(.*Free some"),
    ],
)
def test_a_fault_gets_its_cause_and_cure(machine, device, message):
    with fake_gpu.installed(**machine):
        for call in lambda: fit(device=device), lambda: devices.check(device):
            with pytest.raises(DeviceError, match=message) as caught:
                call()
            assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("version", "with_cupy", "without_cupy"),
    [
        (None, "No NVIDIA driver", "No NVIDIA driver"),
        (11, "only CUDA 11. Update", "only CUDA 11. Update"),
        (13, "does not suit", r"CuPy is not.*cupy-cuda13x\[ctk\]"),
    ],
)
def test_the_cure_depends_on_the_driver(version, with_cupy, without_cupy, monkeypatch):
    monkeypatch.setattr(driver, "driver_version", lambda: version)
    with fake_gpu.installed(missing=["driver"]), pytest.raises(DeviceError, match=with_cupy):
        fit()
    monkeypatch.setattr(driver, "has_cupy", lambda: False)
    with pytest.raises(DeviceError, match=without_cupy):
        fit()


def test_a_cupy_that_cannot_be_imported(monkeypatch, tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('libcudart.so.11 is missing')")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        patch.delitem(sys.modules, "cupy")
        with pytest.raises(DeviceError, match=r"libcudart\.so\.11.*cupy-cuda12x"):
            fit()


def test_an_old_cupy_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu.cupy, "__version__", "14.1.1")
    with pytest.raises(DeviceError, match=r"14\.1\.1, and 14\.2 or later.*cupy-cuda12x"):
        fit()


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (RuntimeError("CUBLAS_STATUS_ALLOC_FAILED"), DeviceError, "ran out of memory"),
        (RuntimeError("CUSOLVER_STATUS_INTERNAL_ERROR"), DeviceError, "The GPU failed"),
        (MemoryError("std::bad_alloc"), DeviceError, "ran out of memory"),
        (MemoryError("Unable to allocate 8 GiB for an array"), MemoryError, "^Unable"),
    ],
)
def test_a_librarys_error_is_told_from_the_hosts(error, raised, message):
    with pytest.raises(raised, match=message), cuda.on_gpu(0):
        raise error


def test_only_the_plain_backend_needs_cublas(monkeypatch):
    with fake_gpu.installed(missing=["cublas"]):
        fit()
        monkeypatch.setenv(SWITCH, "plain")
        with pytest.raises(DeviceError, match=r"missing \(libcublas"):
            fit()


def test_the_switch(gpu, monkeypatch):
    monkeypatch.setenv(SWITCH, "plain")
    same_fit(fit(), fit(device="cpu"))
    assert not gpu.launches
    monkeypatch.setenv(SWITCH, "fast")
    with pytest.raises(InputError, match="'tuned' or 'plain'"):
        fit()


def test_a_callers_own_error_is_not_blamed_on_the_gpu():
    def init(*_, **__):
        raise RuntimeError("mine")

    with pytest.raises(RuntimeError, match=r"^mine$"):
        fit(init=init)


def test_the_survey_gives_each_cards_problem():
    with fake_gpu.installed(devices=2, compute_capability=[61, 90]):
        survey = devices.survey()
    assert [gpu.compute_capability for gpu in survey.gpus] == ["6.1", "9.0"]
    assert "newer card" in survey.gpus[0].problem
    assert survey.gpus[1].problem is survey.problem is None


@pytest.fixture
def mnist(monkeypatch):
    """Rows of that shape, for a process that has 8 threads and has not used the GPU."""
    monkeypatch.setattr(estimates, "thread_count", lambda: 8)
    monkeypatch.setattr(estimates, "_finished", set())
    monkeypatch.setattr(estimates, "usable_card", lambda _: driver.Card(0, "H100", 90, 132))
    return np.broadcast_to(np.uint8(0), (60_000, 784))


def test_auto_weighs_compiling_the_start_and_the_upload(mnist, monkeypatch):
    def gains(rows=mnist):
        return [k for k in (0.3, 10, 300, 1000) if cuda.would_gain(rows, rows.size * k * 30, True)]

    assert gains() == [1000]
    fit(awkward("bytes", 40, 3))
    assert gains() == [10, 300, 1000]
    assert gains(np.broadcast_to(np.float32(0), mnist.shape)) == [1000]
    estimates._finished.clear()  # A later process finds the kernels on disk.
    assert gains() == [300, 1000]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gains() == []


def test_auto_keeps_float64_from_a_card_that_is_slow_at_it(mnist, monkeypatch):
    assert cuda.would_gain(mnist, 1e14, False)
    monkeypatch.setattr(estimates, "usable_card", lambda _: driver.Card(0, "T4", 75, 40))
    assert cuda.would_gain(mnist, 1e14, True)
    assert not cuda.would_gain(mnist, 1e14, False)
    monkeypatch.setenv(SWITCH, "plain")
    assert not cuda.would_gain(mnist, 1e14, True)


def test_auto_is_told_which_jobs_have_kernels(monkeypatch):
    told = []
    monkeypatch.setattr(cuda, "would_gain", lambda *arguments: told.append(arguments[-1]))
    model = fit(device="auto")
    model.nearest(ROWS), model.nearest(ROWS, 2)
    assert told == [True] * 3
    model.transform(ROWS), fit(device="auto", size_max=20)
    KMedians(3).fit(ROWS), MiniBatchKMeans(3).fit(ROWS), PCA(2).fit(ROWS)
    assert told[3:] == [False] * 5
    monkeypatch.setattr(kmeans, "_WORK_FOR_MEDIANS", 1000)
    KMedians(3).fit(ROWS)
    assert told[8:] == [True]


def test_auto_takes_the_gpu_or_says_why_not(monkeypatch):
    assert fit(device="auto").device_ == "cpu"
    monkeypatch.setattr(cuda, "would_gain", lambda *_: True)
    on_gpu = fit(device="auto")
    with fake_gpu.installed(memory=2048), pytest.warns(DeviceWarning, match="CPU instead.*memory"):
        on_cpu = fit(device="auto")
    assert (on_gpu.device_, on_cpu.device_) == ("cuda:0", "cpu")
    same_fit(on_gpu, on_cpu)


@pytest.mark.parametrize("dtype", ["f4", ">f4", np.longdouble])
def test_uploads_go_in_pieces(dtype, gpu, monkeypatch):
    monkeypatch.setattr(session, "UPLOAD_BYTES", 100)
    same(session.upload(np.asfortranarray(ROWS, dtype)), ROWS, "rows")
    assert max(gpu.uploads) <= 100


def test_device_rows_stay_on_their_own_card():
    weights = np.arange(40.0)
    expected = fit(ROWS, "cpu", weights, init=ROWS[:3])
    with fake_gpu.installed(devices=2) as gpu:
        with gpu.cupy.cuda.Device(1):
            rows, start, weights = map(gpu.cupy.asarray, (ROWS, ROWS[:3], weights))
        model = fit(rows, "auto", weights, init=start)
        assert (model.device_, model.labels_.device.id, gpu.devices[0].peak) == ("cuda:1", 1, 0)
        assert isinstance(model.predict(rows), gpu.cupy.ndarray)
        same_fit(model, expected)
        same_fit(fit(rows, "cuda:0", weights, init=start), expected)


def test_array_code_follows_the_rows_to_their_card(monkeypatch):
    monkeypatch.setenv(SWITCH, "plain")
    with fake_gpu.installed(devices=2) as gpu:
        with gpu.cupy.cuda.Device(1):
            rows = gpu.cupy.asarray(ROWS)
            cropped = gpu.cupy.asarray(awkward("bytes", 2, 144)).reshape(2, 12, 12)[:, 1:, 1:]
        assert PCA(2).fit(rows).components_.device.id == 1
        assert silhouette_samples(rows, np.arange(40) % 3).device.id == 1
        assert gradient(cropped).device.id == 1
        found, expected = (choose_k(X, [2, 3], n_init=1, sample_size=20) for X in (rows, ROWS))
        np.testing.assert_allclose(found.silhouette, expected.silhouette)


def test_strided_rows_are_copied_to_another_card():
    with fake_gpu.installed(devices=2) as gpu:
        rows = gpu.cupy.asarray(ROWS)[::2]
        same_fit(fit(rows, "cuda:1"), fit(ROWS[::2], "cpu"))


def test_a_tensor_is_used_in_place_and_in_stream_order():
    with fake_gpu.installed(devices=2) as gpu:
        tensor = fake_gpu.ForeignTensor(ROWS, device=1, requires_grad=True)
        with gpu.cupy.cuda.Device(1):
            stream = gpu.cupy.cuda.Stream().use()
        assert cuda.adopt(tensor.detach()).data.ptr == tensor.data_ptr()
        same_fit(fit(tensor, "auto"), fit(device="cpu"))
        assert set(tensor.streams) == {stream.ptr}


def test_no_kernel_is_left_reading_a_tensor(gpu, monkeypatch):
    model, tensor, launched = fit(), fake_gpu.ForeignTensor(ROWS), []
    monkeypatch.setattr(
        gpu.cupy.cuda.Stream, "synchronize", lambda _: launched.append(len(gpu.launches))
    )
    model.predict(tensor)
    assert launched[-1] == len(gpu.launches)


def test_sparse_rows_reach_the_gpu():
    rows = csr_array(ROWS * (ROWS > 0))
    same(fit(rows).labels_, fit(rows, "cpu").labels_, "labels")

"""The CuPy stand-in computes as NumPy does, and refuses what CuPy refuses."""

import importlib
import sys

import numpy as np
import pytest

from tests import fake_gpu


@pytest.fixture
def gpu():
    with fake_gpu.installed(devices=2, memory=2**20) as gpu:
        yield gpu


@pytest.fixture
def cp(gpu):
    return gpu.cupy


def test_cuda_stand_in_is_installed_and_removed():
    before = sys.modules.get("cupy")
    with fake_gpu.installed() as gpu:
        assert importlib.import_module("cupy") is gpu.cupy
        assert importlib.import_module("cupy.cuda.runtime").getDeviceCount() == 1
    assert sys.modules.get("cupy") is before


@pytest.mark.parametrize(
    "calculate",
    [
        lambda xp, x: xp.einsum("ij,ij->i", x, x) - 2 * (x @ x.T).min(axis=1),
        lambda xp, x: xp.take_along_axis(x, xp.argsort(-x, axis=1), axis=1),
        lambda xp, x: xp.where(x > 4, np.float32(2) * x, 0).astype("u1").sum(),
        lambda xp, x: xp.searchsorted(xp.cumsum(x), x[1], side="right"),
        lambda xp, x: xp.concatenate([x[[2, 0]], x[x[:, 0] > 1], xp.eye(4)]),
        lambda xp, x: xp.bincount(x.argmax(axis=0), weights=x[0], minlength=5),
        lambda xp, x: xp.full((2, 2), x[1, 1]) + xp.stack(list(x[0, :2])),
        lambda xp, x: np.sqrt(x, out=xp.empty_like(x))[:0, None],
    ],
)
def test_cuda_stand_in_matches_numpy(cp, calculate):
    x = np.arange(12.0).reshape(3, 4)
    result = calculate(cp, cp.asarray(x))
    np.testing.assert_array_equal(result.get(), calculate(np, x), strict=True)


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda cp, x: np.asarray(x), TypeError),
        (lambda cp, x: x + np.ones(3), TypeError),
        (lambda cp, x: np.ones(3) + x, TypeError),
        (lambda cp, x: cp.maximum(x, [1, 2, 3]), TypeError),
        (lambda cp, x: cp.concatenate([x, np.ones(3)]), TypeError),
        (lambda cp, x: x.__setitem__(slice(None), np.ones(3)), TypeError),
        (lambda cp, x: x.max(initial=0), TypeError),
        (lambda cp, x: cp.add(x, x, where=x > 0), TypeError),
        (lambda cp, x: cp.add.at(x.astype("u1"), [0], 1), TypeError),
        (lambda cp, x: range(x.argmax()), TypeError),
        (lambda cp, x: cp.argsort(x, kind="quicksort"), ValueError),
        (lambda cp, x: cp.asarray([None]), ValueError),
        (lambda cp, x: cp.errstate, AttributeError),
        (lambda cp, x: x[cp.asarray([3])], IndexError),
    ],
)
def test_cuda_stand_in_refuses(cp, misuse, error):
    with pytest.raises(error):
        misuse(cp, cp.ones(3))


def test_cuda_scalars_stay_on_the_device_until_asked_for(gpu, cp):
    x = cp.arange(4)
    x[x > 2] = 0
    first, total = x[0], x.sum()
    first += 5
    assert (type(first), type(total), total.shape) == (cp.ndarray, cp.ndarray, ())
    assert gpu.syncs == []
    assert (float(total), bool(total), x.get()[0]) == (3, True, 5)
    assert (len(cp.bincount(x)), len(x[x > 0])) == (6, 3)
    assert gpu.syncs == ["float", "bool", "get", "bincount", "boolean mask"]


def test_cuda_empty_is_poisoned(cp):
    assert cp.isnan(cp.empty(3)).all()
    assert cp.empty_like(cp.arange(2)).tolist() == [-1, -1]


def test_cuda_casts_flush_subnormals(cp):
    cells = cp.asarray(np.float32([1e-40, 1]))
    assert cells.astype("f8").tolist() == [0, 1]
    assert cells.astype("f4").get()[0] > 0


def test_cuda_float_sums_are_not_repeatable(cp):
    values = cp.asarray(np.random.default_rng(0).normal(size=500))
    bins = cp.zeros(500, "i4")

    def add_at():
        total = cp.zeros(1)
        cp.add.at(total, bins, values)
        return total

    for add_up in (add_at, values.cumsum, lambda: cp.bincount(bins, values)):
        totals = [add_up()[-1].item() for _ in range(8)]
        assert len(set(totals)) > 1
        np.testing.assert_allclose(totals, values.sum().item())


def test_cuda_devices_keep_their_own_arrays_and_memory(gpu, cp):
    with cp.cuda.Device(1):
        view = cp.zeros(1000, "u1")[::2]
    with pytest.raises(ValueError, match="different from the current device"):
        view + 1
    with pytest.raises(NotImplementedError, match="between devices"):
        cp.asarray(view)
    assert cp.asarray(view[:1]).device.id == 0
    assert [card.used for card in gpu.devices] == [0, 1024]
    del view
    assert (gpu.devices[1].used, gpu.devices[1].peak) == (0, 1024)
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(2**20 + 1, "u1")
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError, match="InvalidDevice"):
        cp.cuda.Device(2).use()


@pytest.mark.parametrize(
    ("setup", "error", "message"),
    [
        ({"devices": 0}, RuntimeError, "NoDevice"),
        ({"missing": ["driver"]}, RuntimeError, "InsufficientDriver"),
        ({"missing": ["cublas"]}, ImportError, "libcublas"),
    ],
)
def test_cuda_broken_installation_fails_on_first_use(setup, error, message):
    with fake_gpu.installed(**setup) as gpu, pytest.raises(error, match=message):
        gpu.cupy.eye(2) @ gpu.cupy.eye(2)


@pytest.mark.parametrize(
    "unsafe",
    [
        lambda cp, x: x.get(),
        lambda cp, x: x + 1,
        lambda cp, x: x.set(np.ones((2, 2))),
        lambda cp, x: cp.matmul(x, x, out=x),
    ],
)
def test_cuda_capture_refuses_unsafe_work(cp, unsafe):
    x = cp.eye(2)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="capturing"):
            unsafe(cp, x)


def test_cuda_foreign_tensor_is_shared_in_stream_order(cp):
    tensor = fake_gpu.ForeignTensor([1.0, 2.0], device=1, requires_grad=True)
    with pytest.raises(BufferError):
        cp.from_dlpack(tensor)
    with cp.cuda.Device(1), cp.cuda.Stream() as stream:
        x = cp.from_dlpack(tensor.detach())
    assert x.__dlpack_device__() == (2, 1)
    assert x.__cuda_array_interface__["data"][0] == tensor.data_ptr()
    assert tensor.streams == [stream.ptr]

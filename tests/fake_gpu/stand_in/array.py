"""The device array, and the one path by which NumPy computes on it."""

import math
import operator
from dataclasses import dataclass

import numpy as np

from tests.fake_gpu.stand_in import unordered
from tests.fake_gpu.stand_in.cuda import Device, get_current_stream
from tests.fake_gpu.stand_in.machine import Allocation, machine

SCALARS = (bool, int, float, complex, np.bool_, np.number)
DLPACK_CUDA = 2


@dataclass(frozen=True)
class MemoryPointer:
    ptr: int
    device_id: int
    _allocation: Allocation

    def memset_async(self, value, size):
        self._allocation.require_current()
        memory = self._allocation.bytes
        target = memory[self.ptr - memory.ctypes.data :][:size]
        assert len(target) == size, "memset_async goes past its allocation"
        machine().enqueue(lambda: target.fill(value), [self._allocation])


def _from_host_array(name):
    return property(lambda self: getattr(self._host, name))


def _download_as(convert):
    def method(self, *arguments):
        machine().sync(convert.__name__)
        return convert(self._host, *arguments)

    return method


class ndarray:
    """Operators, and the methods that are also functions, are added in functions.py."""

    __slots__ = ("__weakref__", "_allocation", "_host")
    __hash__ = None

    def __init__(self, shape, dtype=float, *, order="C"):
        dtype = np.dtype(dtype)
        is_known = dtype.kind in "biufc" or dtype.name == "bfloat16"
        if not is_known or dtype.char in "gG" or not dtype.isnative:
            raise ValueError(f"Unsupported dtype {dtype}")
        shape = tuple(shape) if np.iterable(shape) else (operator.index(shape),)
        self._allocation = Allocation(math.prod(shape) * dtype.itemsize)
        self._host = self._allocation.bytes.view(dtype).reshape(shape, order=order)

    dtype = _from_host_array("dtype")
    flags = _from_host_array("flags")
    itemsize = _from_host_array("itemsize")
    nbytes = _from_host_array("nbytes")
    ndim = _from_host_array("ndim")
    shape = _from_host_array("shape")
    size = _from_host_array("size")
    strides = _from_host_array("strides")

    __bool__ = _download_as(bool)
    __float__ = _download_as(float)
    __format__ = _download_as(format)
    __int__ = _download_as(int)
    item = _download_as(np.ndarray.item)
    tobytes = _download_as(np.ndarray.tobytes)
    tolist = _download_as(np.ndarray.tolist)

    def __repr__(self):
        return f"device {self._host!r}"

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError(
            "Implicit conversion to a NumPy array is not allowed. "
            "Please use `.get()` to construct a NumPy array explicitly."
        )

    def __reduce__(self):
        return upload, (self.get(),)

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    @property
    def device(self):
        return Device(self._allocation.card.id)

    @property
    def data(self):
        return MemoryPointer(self._host.ctypes.data, self.device.id, self._allocation)

    @property
    def __cuda_array_interface__(self):
        shared = {key: self._host.__array_interface__[key] for key in ("shape", "strides", "descr")}
        stream = get_current_stream().ptr or 1  # the protocol's name for the default stream
        data = (self.data.ptr, False)
        return {**shared, "typestr": self.dtype.str, "data": data, "stream": stream, "version": 3}

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self._host, self._allocation  # in place of a capsule

    def get(self, stream=None, order="C", out=None, blocking=True):
        machine().sync("get")
        if out is None:
            return self._host.copy(order)
        np.copyto(out, self._host.reshape(out.shape), casting="no")
        return out

    def set(self, arr, stream=None):
        if not isinstance(arr, np.ndarray) or arr.dtype != self.dtype:
            raise TypeError(f"Only a numpy.ndarray of {self.dtype} can be set to this array")
        if arr.shape != self.shape:
            raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
        if not self.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        machine().upload(arr.nbytes)
        self._host[...] = arr

    @property
    def T(self):
        return self.transpose()

    def transpose(self, *axes):
        return view_of(self._host.transpose(*axes), self._allocation)

    def view(self, dtype=None):
        return view_of(self._host.view(self.dtype if dtype is None else dtype), self._allocation)

    def reshape(self, *shape, order="C"):
        return compute(np.ndarray.reshape, self, *shape, order=order)

    def flatten(self, order="C"):
        return compute(np.ndarray.flatten, self, order)

    def copy(self, order="C"):
        if self.device != Device() and order == "K" and not self.flags.forc:
            raise NotImplementedError("CuPy cannot copy non-contiguous array between devices.")
        return to_device(self._host.copy(order), keep_order=True)

    def astype(self, dtype, order="K", *, copy=True):
        return compute(_flushing_cast, self, dtype, order, copy=copy, keep_order=True)

    def fill(self, value):
        self[...] = value

    def __getitem__(self, key):
        key = _checked_key(key)
        if not any(isinstance(part, ndarray) for part in key):
            return view_of(self._host[key], self._allocation)
        if any(_is_array_of(part, "b") for part in key):
            machine().sync("boolean mask")
        return compute(operator.getitem, self, key)

    def __setitem__(self, key, value):
        require_operand(value)
        key = _checked_key(key)
        if any(_is_array_of(part, "iu") for part in key):
            # Which of several writes to one cell wins is undefined.
            update(unordered.scatter, operator.setitem, self, key, value)
            return
        is_plain_fill = isinstance(value, SCALARS) and len(key) == 2  # a[mask] = scalar
        if any(_is_array_of(part, "b") for part in key) and not is_plain_fill:
            machine().sync("boolean mask")
        update(operator.setitem, self, key, value)


def _flushing_cast(host, dtype, order, copy):
    """CuPy compiles with flush-to-zero, which a cast to or from float32 obeys."""
    result = host.astype(dtype, order, copy=copy)
    if result.dtype != host.dtype and np.float32 in (host.dtype, result.dtype):
        result[np.abs(host) < np.finfo(np.float32).tiny] = 0
    return result


def _is_array_of(part, kinds):
    return isinstance(part, ndarray) and part.dtype.kind in kinds


def _checked_key(key):
    parts = key if isinstance(key, tuple) else (key,)
    parts = tuple(_uploaded_index(p) if isinstance(p, list | np.ndarray) else p for p in parts)
    # With an ellipsis, NumPy gives a 0-d view where it would give a scalar.
    return parts if any(part is ... for part in parts) else (*parts, ...)


def _uploaded_index(index):
    return upload(np.asarray(index, np.intp if isinstance(index, list) and not index else None))


def require_operand(value):
    if not isinstance(value, (ndarray, *SCALARS)):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, int) and value >= 2**63:
        raise OverflowError("int too big to convert")


def view_of(host, allocation):
    array = object.__new__(ndarray)
    array._host, array._allocation = host, allocation
    return array


def to_device(host, keep_order=False):
    host = np.asarray(host)
    order = "F" if keep_order and host.flags.fnc else "C"
    array = ndarray(host.shape, host.dtype, order=order)
    array._host[...] = host
    return array


def upload(host):
    machine().upload(host.nbytes)
    return to_device(host, keep_order=True)


def _unwrap(value, arrays):
    """Replace device arrays by their NumPy arrays, and list them in `arrays`."""
    if isinstance(value, ndarray):
        arrays.append(value)
        return value._host
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(item, arrays) for item in value)
    if isinstance(value, dict):
        return {name: _unwrap(item, arrays) for name, item in value.items()}
    return value


def _prepare(function, arguments, keywords):
    arrays = []
    arguments, keywords = _unwrap((arguments, keywords), arrays)
    for array in arrays:
        array._allocation.require_current()

    def work():
        machine().operations += 1
        with np.errstate(all="ignore"):  # a GPU raises no floating-point warnings
            return function(*arguments, **keywords)

    return work, arrays


def compute(function, /, *arguments, keep_order=False, **keywords):
    """Call a NumPy function on device arrays, and give its results as device arrays."""
    work, arrays = _prepare(function, arguments, keywords)

    def wrap(result):
        for array in arrays:
            if result is array._host:
                return array
            if np.may_share_memory(result, array._allocation.bytes):
                return view_of(result, array._allocation)
        return to_device(result, keep_order)

    results = work()
    return tuple(map(wrap, results)) if isinstance(results, tuple) else wrap(results)


def update(function, /, *arguments, **keywords):
    """Call a NumPy function that writes in place. Only such work can be captured in a graph."""
    work, arrays = _prepare(function, arguments, keywords)
    machine().enqueue(work, [array._allocation for array in arrays])

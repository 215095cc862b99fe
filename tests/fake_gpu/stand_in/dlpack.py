"""Sharing device memory with other libraries."""

import numpy as np

from tests.fake_gpu.stand_in.array import DLPACK_CUDA, upload, view_of
from tests.fake_gpu.stand_in.cuda import Device, get_current_stream


class ForeignTensor:
    """Another library's GPU tensor, after PyTorch's. `streams` lists those it was exported to."""

    def __init__(self, values, device=0, requires_grad=False):
        with Device(device):
            self._array = upload(np.asarray(values))
        self.shape = self._array.shape
        self.ndim = self._array.ndim
        self.requires_grad = requires_grad
        self.streams = []

    def data_ptr(self):
        return self._array.data.ptr

    def detach(self):
        detached = object.__new__(ForeignTensor)
        vars(detached).update(vars(self), requires_grad=False)
        return detached

    def __array__(self, dtype=None, copy=None):
        raise TypeError("can't convert a cuda tensor to numpy")

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **keywords):
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        self.streams.append(stream)
        return self._array.__dlpack__(stream=stream, **keywords)

    @property
    def __cuda_array_interface__(self):
        return self._array.__cuda_array_interface__


def from_dlpack(array, /):
    device_type, device_id = array.__dlpack_device__()
    if device_type != DLPACK_CUDA:
        raise BufferError("CuPy takes only GPU arrays through DLPack; use cupy.asarray")
    stream = get_current_stream(device_id).ptr or 1  # the protocol's name for the default stream
    return view_of(*array.__dlpack__(stream=stream))


def from_array_interface(tensor):
    if not isinstance(tensor, ForeignTensor):
        raise NotImplementedError("the stand-in can adopt only a ForeignTensor's memory")
    return tensor._array.view()

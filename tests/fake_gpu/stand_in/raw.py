"""RawModule and RawKernel, on the emulator."""

import operator

import numpy as np

from tests.fake_gpu.emulator.kernel import Pointer, load_kernel
from tests.fake_gpu.errors import CUDADriverError, KernelFault
from tests.fake_gpu.stand_in.array import MemoryPointer, ndarray
from tests.fake_gpu.stand_in.cuda import DEFAULT_SHARED_BYTES, get_current_stream
from tests.fake_gpu.stand_in.machine import machine

PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


class RawKernel:
    __slots__ = ("_c_name", "_opted_in", "code", "name", "options")

    def __init__(self, code, name, options=()):
        _require_tuple(options=options)
        self.code, self.name, self.options = code, name, options
        self._c_name = True
        self._opted_in = {}  # the attribute belongs to one device's copy of the kernel

    def compile(self, log_stream=None):
        self._load()

    def _load(self):
        machine().require_library("nvrtc")
        arch = machine().card().compute_capability
        return load_kernel(self.code, self.name, self.options, arch, self._c_name)

    @property
    def max_dynamic_shared_size_bytes(self):
        return self._opted_in.get(machine().card().id, DEFAULT_SHARED_BYTES)

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        card = machine().card()
        if size > card.shared_limit:
            raise CUDADriverError("CUDA_ERROR_INVALID_VALUE: invalid argument")
        self._opted_in[card.id] = size

    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        _require_tuple(grid=grid, block=block, args=args)
        gpu, kernel, name = machine(), self._load(), self.name
        card = gpu.card()
        (stream or get_current_stream())._require_current_device()
        grid, block = _three_sizes(grid), _three_sizes(block)
        arguments = [self._convert(index, argument) for index, argument in enumerate(args)]
        kernel.check(grid, block, arguments)
        if shared_mem > self.max_dynamic_shared_size_bytes:
            raise KernelFault(
                f"{name}: launch limit: {shared_mem} bytes pass max_dynamic_shared_size_bytes"
            )
        limit = card.shared_limit if card.id in self._opted_in else DEFAULT_SHARED_BYTES

        def work():
            gpu.launches.append(name)
            seed = int(gpu.random.integers(2**32))
            kernel.run(grid, block, arguments, shared_mem, limit, gpu.order, seed)

        on_device = [a for a in args if isinstance(a, ndarray | MemoryPointer)]
        gpu.enqueue(work, [argument._allocation for argument in on_device], stream)

    def _convert(self, index, argument):
        if isinstance(argument, ndarray | MemoryPointer):
            argument._allocation.require_current()
            if isinstance(argument, MemoryPointer):
                return Pointer(argument.ptr, None, argument._allocation.bytes)
            if not argument.flags.c_contiguous:
                raise KernelFault(
                    f"{self.name}: argument {index} is not C-contiguous, and a kernel ignores "
                    "strides; pass its .data if the strides are passed too"
                )
            return Pointer(argument.data.ptr, argument.dtype, argument._allocation.bytes)
        if type(argument) in PYTHON_SCALARS:
            return PYTHON_SCALARS[type(argument)](argument)
        if isinstance(argument, np.ndarray) and argument.size == 1:  # passed by value
            return argument.flatten()[0]
        if argument is None:
            raise KernelFault(
                f"{self.name}: argument {index} is None, which some releases of CuPy pass as a "
                "wild pointer; pass np.uintp(0)"
            )
        if isinstance(argument, np.bool_ | np.number):
            return argument
        raise TypeError(f"Unsupported type {type(argument)}")


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        _require_tuple(options=options)
        self.code, self.options = code, options
        self.name_expressions = tuple(name_expressions or ())

    def compile(self, log_stream=None):
        """Kernels are built one at a time, by get_function, so that tests pay for what they use."""
        machine().require_library("nvrtc")

    def get_function(self, name):
        kernel = RawKernel(self.code, name, self.options)
        kernel._c_name = name not in self.name_expressions
        kernel.compile()
        return kernel


def _require_tuple(**values):
    for name, value in values.items():
        if not isinstance(value, tuple):
            raise TypeError(f"Argument '{name}' must be a tuple, not {type(value).__name__}")


def _three_sizes(shape):
    return tuple(operator.index(size) for size in shape) + (1,) * (3 - len(shape))

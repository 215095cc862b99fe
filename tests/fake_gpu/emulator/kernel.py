"""Loads a compiled kernel, checks a launch's arguments and shape, and runs it."""

import ctypes
import functools
import math
import shutil
import subprocess
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass

import numpy as np

from tests.fake_gpu.emulator.build import build_kernel
from tests.fake_gpu.errors import KernelFault

ORDERS = ("forward", "reverse", "shuffled")
MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)


def _structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


# These mirror entry.h and runtime.h.
_Parameter = _structure(kind=c_char, is_pointer=c_bool, is_const=c_bool, size=c_uint)
_Entry = _structure(
    call=c_void_p,
    parameters=POINTER(_Parameter),
    count=c_size_t,
    image_start=c_size_t,
    image_end=c_size_t,
)
_Buffer = _structure(start=c_size_t, size=c_size_t, name=c_char_p, writable=c_bool)
_Launch = _structure(
    call=c_void_p,
    arguments=POINTER(c_void_p),
    buffers=POINTER(_Buffer),
    buffer_count=c_size_t,
    grid=c_uint * 3,
    block=c_uint * 3,
    dynamic_shared=c_size_t,
    shared_limit=c_size_t,
    order=c_int,
    seed=c_uint,
    fault_address=c_size_t,
    fault=c_char * 512,
)


@dataclass(frozen=True)
class Pointer:
    """A pointer argument, and the bytes of the allocation that it may reach."""

    address: int
    dtype: np.dtype | None
    allocation: np.ndarray


class Kernel:
    def __init__(self, source, name, options, arch, c_name):
        self.name = name
        self._path = build_kernel(source, name, options, arch, c_name)
        # PyDLL keeps the GIL, and so the runtime sees one launch at a time.
        self._library = ctypes.PyDLL(str(self._path))
        self._entry = _Entry.in_dll(self._library, "entry")
        self._parameters = self._entry.parameters[: self._entry.count]

    def check(self, grid, block, arguments):
        """Arguments are Pointers and NumPy scalars. A null pointer is np.uintp(0)."""
        for shape, limits in ((grid, MAX_GRID), (block, MAX_BLOCK)):
            if not all(1 <= size <= limit for size, limit in zip(shape, limits, strict=True)):
                raise KernelFault(f"{self.name}: launch limit: {shape} is not within 1..{limits}")
        if math.prod(block) > MAX_THREADS:
            raise KernelFault(f"{self.name}: launch limit: block {block} has too many threads")
        if len(arguments) != len(self._parameters):
            raise KernelFault(
                f"{self.name} takes {len(self._parameters)} arguments, not {len(arguments)}"
            )
        for index, parameter in enumerate(self._parameters):
            if not _accepts(parameter, arguments[index]):
                wanted = np.dtype(_type_code(parameter)).name + "*" * parameter.is_pointer
                given = _type_name(arguments[index])
                raise KernelFault(f"{self.name}: argument {index} must be {wanted}, not {given}")

    def run(self, grid, block, arguments, dynamic_shared, shared_limit, order, seed):
        values = [_as_bytes(argument) for argument in arguments]
        buffers = self._buffers(arguments)
        launch = _Launch(
            call=self._entry.call,
            arguments=(c_void_p * len(values))(*(value.ctypes.data for value in values)),
            buffers=(_Buffer * len(buffers))(*buffers),
            buffer_count=len(buffers),
            grid=grid,
            block=block,
            dynamic_shared=dynamic_shared,
            shared_limit=shared_limit,
            order=ORDERS.index(order),
            seed=seed,
        )
        self._library.run_launch(ctypes.byref(launch))
        if launch.fault:
            place = self._source_lines(launch.fault_address)
            raise KernelFault(f"{self.name}: {launch.fault.decode()} ({order} order){place}")

    def _buffers(self, arguments):
        buffers = {}
        for index, argument in enumerate(arguments):
            if isinstance(argument, Pointer):
                start, size = argument.allocation.ctypes.data, argument.allocation.size
                buffer = buffers.setdefault(start, _Buffer(start, size, b"argument %d" % index))
                buffer.writable |= not self._parameters[index].is_const
        start, end = self._entry.image_start, self._entry.image_end
        return [*buffers.values(), _Buffer(start, end - start, b"the module's own data")]

    def _source_lines(self, return_address):
        if not return_address or not shutil.which("addr2line"):
            return ""
        offset = hex(return_address - 1 - self._entry.image_start)
        command = ["addr2line", "--inlines", "--basenames", "-e", self._path, offset]
        lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
        return "".join(f"\n  at {line}" for line in lines)


load_kernel = functools.cache(Kernel)


def _type_code(parameter):
    return f"{parameter.kind.decode()}{parameter.size}"


def _accepts(parameter, argument):
    wanted = _type_code(parameter)
    if not parameter.is_pointer:
        return isinstance(argument, np.generic) and _fits(wanted, argument.dtype)
    if not isinstance(argument, Pointer):
        return argument.dtype == np.uintp and argument == 0
    if parameter.kind == b"V" or argument.dtype is None:  # void, vectors and structs
        return True
    # CUDA adds 64-bit integers atomically only as unsigned.
    return _fits(wanted, argument.dtype) or (wanted == "u8" and argument.dtype == np.int64)


def _fits(wanted, dtype):
    # With no headers, a half is an unsigned short.
    return wanted == dtype.str[1:] or (wanted == "u2" and dtype == np.float16)


def _type_name(argument):
    return f"{argument.dtype}*" if isinstance(argument, Pointer) else str(argument.dtype)


def _as_bytes(argument):
    if isinstance(argument, np.generic):
        return np.array(argument)
    return np.array(argument.address, np.uintp)

"""Real CuPy on a machine with no GPU. Import this before CuPy, in a process of its own.

CuPy 14.3 reaches CUDA through the function tables of `cuda.bindings`, which are replaced here.
Device memory is host memory and NVRTC is real, but a launch is only recorded: no kernel runs.
"""

import ctypes
import mmap
import re
import time
from ctypes import c_int, c_size_t, c_void_p
from typing import NamedTuple

from cuda.bindings import cydriver, cyruntime, runtime

_ATTRIBUTES = {1: 1024, 8: 49152, 10: 32, 16: 132, 75: 9, 76: 0}  # An H100's, by cudaDeviceAttr.
_PROPERTY_BYTES = 1008  # The size of a cudaDeviceProp in CUDA 13.
_NEED_NO_DRIVER = re.compile("GetError|RuntimeVersion|RuntimeGetVersion")
_Function = ctypes.CFUNCTYPE(c_int, *[c_size_t] * 4)


class Compilation(NamedTuple):
    kernels: list[str]
    seconds: float


compilations: list[Compilation] = []
launches: list[str] = []
_functions: list[str] = []
_kept = []


def _gives(c_type, value):
    return lambda out, *_: setattr(c_type.from_address(out), "value", value)


def _allocate(out, size, *_):
    # The CUB that is built into CuPy finds no driver, and then asks for a workspace of any size.
    _kept.append(memory := mmap.mmap(-1, min(size, 2**30)))
    c_size_t.from_address(out).value = ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _find_function(out, _module, name, _):
    _functions.append(ctypes.string_at(name).decode())
    c_size_t.from_address(out).value = len(_functions)


def _describe(out, *_):
    properties = runtime.cudaDeviceProp()
    properties.warpSize, properties.multiProcessorCount = 32, 132
    ctypes.memmove(out, properties.getPtr(), _PROPERTY_BYTES)


_BEHAVIOURS = {
    "cudaGetDevice": _gives(c_int, 0),
    "cudaGetDeviceCount": _gives(c_int, 1),
    "cudaDriverGetVersion": _gives(c_int, 13000),
    "cudaGetDeviceProperties": _describe,
    "cudaDeviceGetAttribute": lambda out, a, *_: _gives(c_int, _ATTRIBUTES.get(a % 2**32, 0))(out),
    "cudaMemGetInfo": lambda free, total, *_: [_gives(c_size_t, 2**33)(p) for p in (free, total)],
    "cudaPointerGetAttributes": lambda out, *_: ctypes.memset(out, 0, 24),
    "cudaMalloc|cudaHostAlloc": _allocate,
    "cudaMemcpy(Async)?": lambda to, source, size, _: ctypes.memmove(to, source, size),
    "cudaMemset(Async)?": lambda to, byte, size, _: ctypes.memset(to, byte % 256, size),
    "cudaStreamIsCapturing": lambda _stream, out, *_: _gives(c_int, 0)(out),
    "cudaStreamEndCapture": lambda _stream, out, *_: _gives(c_size_t, 8)(out),
    r"cuda(StreamCreate|EventCreate|GraphInstantiate)\w*": _gives(c_size_t, 8),
    "cuModuleLoadData|cuCtxGetCurrent": _gives(c_size_t, 8),
    "cuModuleGetFunction": _find_function,
    "cuFuncGetAttribute": _gives(c_int, 1024),
    "cuLaunchKernel": lambda function, *_: launches.append(_functions[function - 1]),
}


def _replacement(name):
    behaviours = [each for names, each in _BEHAVIOURS.items() if re.fullmatch(names, name)]

    def call(*arguments):
        for behaviour in behaviours:
            behaviour(*arguments)
        return 0

    return _Function(call)


def _replace_functions(table):
    name_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    capsule_of = ctypes.PYFUNCTYPE(ctypes.py_object, _Function, c_void_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    for name, capsule in list(table.items()):
        if not _NEED_NO_DRIVER.search(name):
            _kept.extend([capsule, function := _replacement(name)])
            table[name] = capsule_of(function, name_of(capsule), None)


def _record_compilations():
    from cupy.cuda.compiler import _NVRTCProgram

    compile_program = _NVRTCProgram.compile

    def recorded(program, *arguments, **keywords):
        began = time.thread_time()
        compiled = compile_program(program, *arguments, **keywords)
        kernels = re.findall(r"__global__[^;{]*?(\w+)\([^()]*\)\s*\{", program.src)
        compilations.append(Compilation(kernels, time.thread_time() - began))
        return compiled

    _NVRTCProgram.compile = recorded


_replace_functions(cyruntime.__pyx_capi__)
_replace_functions(cydriver.__pyx_capi__)
_record_compilations()

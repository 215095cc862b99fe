"""Compiling kernels, and launching them with checked arguments. CuPy checks none."""

import functools
import re
from collections.abc import Callable
from importlib import resources
from typing import Any, TypeAlias

import numpy as np

from gpukmeans.backends.cuda.driver import load_cupy
from gpukmeans.core.arrays import Array, is_bfloat16

OPTIONS = ("--std=c++17",)
TALLEST_GRID = 65_535
"""The most blocks along a grid's second axis."""

Defines: TypeAlias = tuple[tuple[str, int | str], ...]

_KERNEL_START = re.compile(r'extern "C" __global__ void (?:__launch_bounds__\(.*\)\s+)?(\w+)\(')
_NUMBERS: dict[str, Any] = {
    "int": np.int32,
    "unsigned": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


def read(file: str) -> str:
    return (resources.files(__package__) / "kernels" / file).read_text("utf-8")


def source(file: str, defines: Defines = ()) -> str:
    """A file with its includes pasted in, so that CuPy's cache sees a change to any of them."""
    pasted = set()

    def paste(name: str) -> str:
        if name in pasted:
            return ""
        pasted.add(name)
        return re.sub(r'#include "(.+)"', lambda match: paste(match[1]), read(name))

    return "".join(f"#define {name} {value}\n" for name, value in defines) + paste(file)


def only(name: str, code: str) -> str:
    """Code in which every other kernel is a function that nothing calls, and so is not compiled."""
    return _KERNEL_START.sub(
        lambda m: m[0] if m[1] == name else f"inline __device__ void {m[1]}(", code
    )


class Kernel:
    """Takes Python numbers and C-ordered arrays, and converts or checks them by the signature."""

    def __init__(self, file: str, name: str, defines: Defines) -> None:
        code = only(name, source(file, defines))
        (signature,) = re.findall(rf"__global__ [^{{;]*\s{name}\(([^)]*)\) {{", code)
        for macro, parameters in re.findall(r"#define (ROWS|BATCH) (.+)", code):
            signature = signature.replace(macro, parameters)
        self._converters = [_converter(name, parameter) for parameter in signature.split(",")]
        self._raw = load_cupy().RawKernel(code, name, OPTIONS)

    def __call__(self, blocks: int | tuple[int, int], threads: int, *arguments: Any) -> None:
        pairs = zip(self._converters, arguments, strict=True)
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        self._raw(grid, (threads,), tuple(convert(argument) for convert, argument in pairs))

    def over(self, count: int | tuple[int, int], threads: int, *arguments: Any) -> None:
        """Launch at least ``count`` threads. A pair gives them for each of so many problems."""
        count, n_problems = count if isinstance(count, tuple) else (count, 1)
        if count:
            self((ceil_div(count, threads), n_problems), threads, *arguments)


@functools.cache
def kernel(file: str, name: str, defines: Defines = ()) -> Kernel:
    return Kernel(file, name, defines)


def _converter(kernel_name: str, parameter: str) -> Callable[[Any], Any]:
    *_, c_type, name = parameter.split()
    if not c_type.endswith("*"):
        return _NUMBERS[c_type]  # NumPy refuses an integer that does not fit.
    if name == "cells":
        return lambda rows: rows.data  # The strides go with it.
    dtype = _NUMBERS.get(c_type[:-1])

    def check(array: Array) -> Array:
        if array is None:
            return np.uintp(0)  # For None itself, some releases of CuPy pass a wild pointer.
        if array.flags.c_contiguous and dtype in (None, array.dtype):
            return array
        raise TypeError(f"{kernel_name} needs a C-ordered {c_type} as {name}, not {array.dtype}")

    return check


def real_for(dtype: np.dtype) -> np.dtype:
    """The narrowest of float32 and float64 that holds a cell."""
    return np.promote_types(dtype, np.float32)


@functools.cache
def cell_defines(dtype: np.dtype) -> Defines:
    """What kernels/rows.cuh needs to know."""
    return (
        ("CELL_BYTES", dtype.itemsize),
        ("FLOATING", int(dtype.kind == "f" or is_bfloat16(dtype))),
        ("BFLOAT", int(is_bfloat16(dtype))),
        ("SIGNED", int(dtype.kind == "i")),
        ("REAL", "float" if real_for(dtype) == np.float32 else "double"),
    )


def copy_of(array: Array) -> Array:
    """Between C-ordered arrays CuPy assigns with no kernel, where ``copy`` would compile one."""
    copy = load_cupy().empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)

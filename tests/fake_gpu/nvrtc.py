"""Compiles CUDA source for real cards, as CuPy would, with no GPU."""

import re
from dataclasses import dataclass

from tests.fake_gpu.errors import CompileException
from tests.fake_gpu.requirements import require_nvrtc

ARCHITECTURES = (75, 80, 90, 120)
CUPY_FLAGS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")


@dataclass(frozen=True)
class Resources:
    registers: int
    spilled_bytes: int
    stack_bytes: int
    static_shared_bytes: int


@dataclass(frozen=True)
class Compiled:
    log: str
    cubin: bytes
    ptx: str
    kernels: dict[str, Resources]  # by C name or name expression


def compile_for(arch: int, source: str, options=(), name_expressions=()) -> Compiled:
    """Build a cubin for sm_`arch`, or raise CompileException with the compiler's log."""
    nvrtc = require_nvrtc()
    flags = [*CUPY_FLAGS, *options, f"-arch=sm_{arch}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        for expression in name_expressions:
            nvrtc.nvrtcAddNameExpression(program, expression.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        log = log.decode().rstrip("\0")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileException(f"{status.name} for sm_{arch}\n{log}")
        cubin = _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        ptx = _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX).decode()
        expressions = {
            nvrtc.nvrtcGetLoweredName(program, expression.encode())[1].decode(): expression
            for expression in name_expressions
        }
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    _, *sections = re.split(r"Compiling entry function '(\w+)'", log)
    reports = zip(sections[::2], sections[1::2], strict=True)
    kernels = {expressions.get(name, name): _resources(text) for name, text in reports}
    return Compiled(log, cubin, ptx, kernels)


def _fetch(program, get_size, get_content) -> bytes:
    content = bytearray(get_size(program)[1])
    get_content(program, content)
    return bytes(content)


def _resources(report: str) -> Resources:
    labels = ("registers", "bytes spill stores", "bytes stack frame", "bytes smem")
    matches = (re.search(rf"(\d+) {label}", report) for label in labels)
    return Resources(*(int(match[1]) if match else 0 for match in matches))

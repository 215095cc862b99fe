"""What this machine can run on."""

import platform
from typing import NamedTuple

from gpukmeans.backends.cuda.driver import install_hint, load_cupy
from gpukmeans.backends.cuda.faults import gpu_count
from gpukmeans.backends.cuda.session import check_gpu
from gpukmeans.backends.names import parse_device
from gpukmeans.backends.threads import thread_count
from gpukmeans.errors import DeviceError

__all__ = ["Cpu", "Gpu", "Survey", "check", "install_hint", "survey"]


class Cpu(NamedTuple):
    name: str
    threads: int


class Gpu(NamedTuple):
    device: str
    name: str
    memory_bytes: int
    compute_capability: str
    problem: str | None
    """Why it cannot be used, and the cure."""


class Survey(NamedTuple):
    cpu: Cpu
    gpus: list[Gpu]
    problem: str | None
    """Why no GPU can be used, and the cure."""


def survey() -> Survey:
    cpu = Cpu(platform.processor() or platform.machine(), thread_count())
    try:
        gpus = [_describe(number) for number in range(gpu_count())]
    except DeviceError as error:
        return Survey(cpu, [], error.message)
    return Survey(cpu, gpus, gpus[0].problem if all(gpu.problem for gpu in gpus) else None)


def check(device: str) -> None:
    """Raise now what a fit on ``device`` would raise later."""
    kind, cards = parse_device(device)
    for number in cards or (0,) if kind == "cuda" else ():
        check_gpu(number)


def _describe(number: int) -> Gpu:
    card = load_cupy().cuda.runtime.getDeviceProperties(number)
    try:
        check_gpu(number)
        problem = None
    except DeviceError as error:
        problem = error.message
    capability = f"{card['major']}.{card['minor']}"
    return Gpu(f"cuda:{number}", card["name"].decode(), card["totalGlobalMem"], capability, problem)

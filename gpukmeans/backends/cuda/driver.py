"""What the NVIDIA driver and CuPy can do on this machine, and what to do if they cannot."""

import ctypes
import functools
import importlib.util
import sys
from typing import Any, NamedTuple

from gpukmeans.errors import DeviceError

NO_DRIVER = "No NVIDIA driver was found. Use the CPU, or install the driver for an NVIDIA GPU."
_OLDEST_CUPY = 14, 2


class Card(NamedTuple):
    number: int
    name: str
    capability: int
    """75 for compute capability 7.5."""
    multiprocessors: int

    def __str__(self) -> str:
        return f"cuda:{self.number} ({self.name})"

    @property
    def has_fast_float64(self) -> bool:
        """An A100, H100 or B200 runs it at half of float32's rate, and others at 1/32 or 1/64."""
        return self.capability in (80, 90, 100)


def driver_version() -> int | None:
    """The newest major version of CUDA that the driver runs, or ``None`` with no driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    return version.value // 1000 if driver.cuDriverGetVersion(ctypes.byref(version)) == 0 else None


def has_cupy() -> bool:
    return sys.modules.get("cupy") is not None or importlib.util.find_spec("cupy") is not None


def install_command(cuda_version: int) -> str:
    return f'pip install "cupy-cuda{13 if cuda_version >= 13 else 12}x[ctk]"'


def install_hint() -> str | None:
    """What to install, if there is a driver but no CuPy."""
    if has_cupy() or (version := driver_version()) is None:
        return None
    if version < 12:
        return other_cuda(version)
    return f"An NVIDIA driver is here but CuPy is not. To use the GPU: {install_command(version)}"


def other_cuda(version: int) -> str:
    """For a CuPy that a driver of this version cannot run."""
    if version < 12:
        return f"The NVIDIA driver runs only CUDA {version}. Update it to one for CUDA 12 or later."
    return (
        f"This CuPy does not suit the NVIDIA driver, which runs CUDA {version}. "
        f"Uninstall it, and then: {install_command(version)}"
    )


def load_cupy() -> Any:
    if not has_cupy():
        raise DeviceError(install_hint() or NO_DRIVER)
    try:
        import cupy
    except ImportError as error:
        if (version := driver_version()) is None:
            raise DeviceError(NO_DRIVER) from error
        raise DeviceError(
            f"CuPy cannot be imported ({error.__cause__ or error}). "
            f"Uninstall it, and then: {install_command(version)}"
        ) from error
    if tuple(map(int, cupy.__version__.split(".")[:2])) < _OLDEST_CUPY:
        if (version := driver_version()) is None:
            raise DeviceError(NO_DRIVER)
        raise DeviceError(
            f"CuPy is {cupy.__version__}, and {_OLDEST_CUPY[0]}.{_OLDEST_CUPY[1]} or later is "
            f"needed. Uninstall it, and then: {install_command(version)}"
        )
    return cupy


def describe(number: int) -> Card:
    return _describe(number, int(load_cupy().cuda.Device(number).compute_capability))


@functools.cache  # The driver takes about as long to answer as a small fit does.
def _describe(number: int, capability: int) -> Card:
    properties = load_cupy().cuda.runtime.getDeviceProperties(number)
    return Card(number, properties["name"].decode(), capability, properties["multiProcessorCount"])

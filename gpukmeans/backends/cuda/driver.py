"""What the NVIDIA driver and CuPy can do on this machine, and what to do if they cannot."""

import ctypes
import importlib.util
import sys
from typing import Any

from gpukmeans.errors import DeviceError

NO_DRIVER = "No NVIDIA driver was found. Use the CPU, or install the driver for an NVIDIA GPU."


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


def install_hint() -> str | None:
    """What to install, if there is a driver but no CuPy."""
    if has_cupy() or (version := driver_version()) is None:
        return None
    package = f"cupy-cuda{13 if version >= 13 else 12}x[ctk]"
    return f'An NVIDIA driver is here but CuPy is not. To use the GPU: pip install "{package}"'


def load_cupy() -> Any:
    if not has_cupy():
        raise DeviceError(install_hint() or NO_DRIVER)
    import cupy

    return cupy


def gpu_count() -> int:
    cupy = load_cupy()
    try:
        return cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise DeviceError(NO_DRIVER if driver_version() is None else str(error)) from error

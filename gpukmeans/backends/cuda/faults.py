"""One message, with the cause and the cure, for each way in which a GPU can let us down."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpukmeans.backends.cuda import driver
from gpukmeans.backends.cuda.driver import Card
from gpukmeans.errors import DeviceError, GpuKMeansError

SWITCH = "GPUKMEANS_CUDA"
"""Set to "plain", this environment variable turns the tuned kernels off."""

_OLDEST_CAPABILITY = 75
_WITHOUT_KERNELS = f"Set {SWITCH}=plain to do without the tuned kernels, and please report this."
_MISSING_PART = re.compile(r"nvrtc|cublas|cusolver|cusparse|CUDA headers", re.IGNORECASE)
_LIBRARY_STATUS = re.compile(r"CU[A-Z]+_STATUS_")
# Thrust's is a plain MemoryError. A library that has no room for its handle is "not initialized".
_NO_MEMORY = re.compile(r"out of memory|bad_alloc|_STATUS_(ALLOC_FAILED|NOT_INITIALIZED)")


def gpu_count() -> int:
    with explained():
        return driver.load_cupy().cuda.runtime.getDeviceCount()


def usable_card(number: int) -> Card:
    if number >= (count := gpu_count()):
        choice = "Use cuda:0" if count == 1 else f"Choose from cuda:0 to cuda:{count - 1}"
        raise DeviceError(f"There is no cuda:{number}. {choice}.")
    with explained():
        card = driver.describe(number)
    if card.capability < _OLDEST_CAPABILITY:
        raise DeviceError(
            f"{card} has compute capability {card.capability / 10}, and "
            f"{_OLDEST_CAPABILITY / 10} or later is needed. Use a newer card, or the CPU."
        )
    return card


def wrong_answer(card: Card, subject: str) -> DeviceError:
    return DeviceError(
        f"The kernels for {subject} gave a wrong answer in their self-test on {card}, so they "
        f"will not be used. {_WITHOUT_KERNELS}"
    )


@contextmanager
def explained() -> Iterator[None]:
    """Turn what CuPy raises into a ``DeviceError``. Any other error passes through."""
    cupy = driver.load_cupy()
    try:
        yield
    except GpuKMeansError:
        raise
    except Exception as error:
        if (message := _explain(cupy, error)) is None:
            raise
        raise DeviceError(message) from error


def _explain(cupy: Any, error: Exception) -> str | None:
    cuda, text = cupy.cuda, str(error).strip().partition("\n")[0]
    from_cuda = isinstance(error, cuda.runtime.CUDARuntimeError | cuda.driver.CUDADriverError)
    from_cuda |= isinstance(error, RuntimeError) and bool(_LIBRARY_STATUS.match(text))
    if isinstance(error, cuda.memory.OutOfMemoryError) or (
        (from_cuda or isinstance(error, MemoryError)) and _NO_MEMORY.search(text)
    ):
        return (
            f"The GPU ran out of memory ({text.rstrip('.')}). Free some, store the data as "
            "float32, float16 or uint8, or use the CPU."
        )
    if from_cuda and "InsufficientDriver" in text:
        version = driver.driver_version()
        return driver.NO_DRIVER if version is None else driver.other_cuda(version)
    if from_cuda and "NoDevice" in text:
        return "The NVIDIA driver sees no GPU. Check CUDA_VISIBLE_DEVICES, or use the CPU."
    if from_cuda:
        return f"The GPU failed ({text}). Check it with nvidia-smi and start Python again."
    if isinstance(error, cuda.compiler.CompileException | cuda.nvrtc.NVRTCError):
        return f"A kernel did not compile ({text}). To get CUDA's compiler whole: {_repair(cupy)}"
    if isinstance(error, ImportError | RuntimeError | OSError) and _MISSING_PART.search(text):
        return f"A part of CUDA is missing ({text}). To get it: {_repair(cupy)}"
    return None


def _repair(cupy: Any) -> str:
    return driver.install_command(cupy.cuda.runtime.runtimeGetVersion() // 1000)

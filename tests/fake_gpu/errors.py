"""CuPy's exceptions, and those for faults that CuPy would not report."""


class KernelFault(AssertionError):
    """A bug in a kernel or its launch. Not a RuntimeError, so that no fallback swallows it."""


class CompileException(Exception):
    pass


class NVRTCError(RuntimeError):
    pass


class CUDADriverError(RuntimeError):
    pass


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        self.status = status
        super().__init__(RUNTIME_MESSAGES[status])


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."
        )


INSUFFICIENT_DRIVER, NO_DEVICE, INVALID_DEVICE, CAPTURE_UNSUPPORTED = 35, 100, 101, 900
RUNTIME_MESSAGES = {
    INSUFFICIENT_DRIVER: (
        "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime version"
    ),
    NO_DEVICE: "cudaErrorNoDevice: no CUDA-capable device is detected",
    INVALID_DEVICE: "cudaErrorInvalidDevice: invalid device ordinal",
    CAPTURE_UNSUPPORTED: (
        "cudaErrorStreamCaptureUnsupported: operation not permitted when stream is capturing"
    ),
}

"""Replays fits on real CuPy with no GPU, to check our calls and to count what is compiled.

`.ci/run` installs CuPy apart from the tests, and runs this. No kernel runs, so the few answers
that steer a fit are supplied here, and results mean nothing.
"""

import os
import sys
import traceback
from contextlib import suppress

os.environ.update(CUPY_CACHE_IN_MEMORY="1", CUDA_CACHE_DISABLE="1")

from tests.fake_gpu.real_cupy import compilations, launches

# isort: split
import cupy
import ml_dtypes
import numpy as np

from gpukmeans import KMeans
from gpukmeans.backends import cuda
from gpukmeans.backends.cuda import selftest
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.core.step import CONVERGED
from gpukmeans.core.sums import Extent
from gpukmeans.inputs.arrays import as_rows

MOST_FOR_THE_FIRST_FIT = 21


def answer(method: str, reply) -> None:
    real = getattr(CudaPoints, method)

    def replaced(*arguments):
        with np.errstate(invalid="ignore"), suppress(ValueError):  # A variance of 0 / 0.
            real(*arguments)
        return reply(*arguments)

    setattr(CudaPoints, method, replaced)


class Tensor:
    """Another library's array, known only through DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def check() -> None:
    cupy.cuda.set_allocator(None)  # Fresh memory holds zeros, where the pool's holds anything.
    selftest.all = lambda _: True
    cuda.note_finished = lambda *_: None  # Nothing is kept on disk.
    answer("measure", lambda _: Extent(255.0, 1.0, 24))
    answer("variance", lambda _: 1.0)
    answer(
        "advance",
        lambda _, state, *__: state._replace(n_iter=np.int64(300), status=np.int64(CONVERGED)),
    )

    KMeans(10, device="cuda", random_state=0).fit(np.zeros((60_000, 784), np.uint8))
    compiled = [name for each in compilations for name in each.kernels]
    seconds = sum(each.seconds for each in compilations)
    print(f"The first fit compiled {len(compiled)} kernels in {seconds:.1f} s.")
    assert len(compiled) <= MOST_FOR_THE_FIRST_FIT, compiled
    assert not [name for name in compiled if "cub" in name], "CUB takes a second for each kernel"
    assert set(compiled) <= set(launches), set(compiled) - set(launches)

    rows = cupy.zeros((500, 32), np.float32)[::2]
    assert as_rows(Tensor(rows)).data.ptr == rows.data.ptr
    assert as_rows(Tensor(cupy.zeros((500, 32), ml_dtypes.bfloat16))).dtype == np.float32
    model = KMeans(4, n_init=1, refine=False, random_state=0).fit(Tensor(rows))
    for result in model.predict(rows), model.transform(rows), *model.nearest(rows):
        assert isinstance(result, cupy.ndarray)
        assert len(result) == len(rows)


if __name__ == "__main__":
    status = 0
    try:
        check()
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)  # CuPy would call the replaced functions after Python has freed them.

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
from gpukmeans.backends.cuda import selftest, tables
from gpukmeans.backends.cuda.points import CudaPoints
from gpukmeans.backends.cuda.stack import CudaStack
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.minibatch import stream_for
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.core.stack import lloyd_on_stack
from gpukmeans.core.step import CONVERGED, Rule, Tolerance, means
from gpukmeans.core.sums import Extent
from gpukmeans.inputs.arrays import as_rows

MOST_FOR_THE_FIRST_FIT = 19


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
    model = KMeans(4, n_init=1, refine=False, random_state=0).fit(Tensor(rows))
    for result in model.predict(rows), model.transform(rows), *model.nearest(rows):
        assert isinstance(result, cupy.ndarray)
        assert len(result) == len(rows)
    check_other_passes()


def check_other_passes() -> None:
    """Those that a default fit leaves out, on bfloat16 where they take it."""
    narrow = cupy.zeros((500, 32), ml_dtypes.bfloat16)
    assert as_rows(Tensor(narrow)).data.ptr == narrow.data.ptr
    points, labels = cuda.points_of(narrow, None, SQUARED_EUCLIDEAN), cupy.zeros(500, np.int32)
    centers = points.subset(cupy.arange(200)).take(slice(None))
    assert points.stored_rows(np.arange(3)).dtype == np.float32
    points.nearest_labels(centers)
    points.ranked(centers, 2)
    points.medians(labels, 3)
    points.shortlist(centers, np.zeros(200), labels.get(), np.zeros(200))
    tables.float32_distances(points.rows_as_float32, centers, SQUARED_EUCLIDEAN.distance)
    stream_for(points)(centers.get(), np.ones(200)).absorb(points, 0)

    points = cuda.points_of(np.zeros((500, 8), np.float32), None, SQUARED_EUCLIDEAN)
    stack = CudaStack(points, [points.grids] * 5)
    starts = stack.take(kmeans_plus_plus(stack, 3, np.random.default_rng(0))).swapaxes(0, 1)
    lloyd_on_stack(stack, starts, Rule(means, Tolerance.of(0), 1), np)


if __name__ == "__main__":
    status = 0
    try:
        check()
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)  # CuPy would call the replaced functions after Python has freed them.

"""The fits that are timed. Their rows are made on the GPU, and are the same in every process."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpukmeans import datasets
from gpukmeans.backends.cuda.driver import load_cupy
from gpukmeans.core.arrays import Array, slices

_POOL = 4096
_START_SEED = 1  # From this start, MNIST at k=10 is still moving after 100 iterations.


class Case(NamedTuple):
    name: str
    make_rows: Callable[[], Array]
    k: int
    iterations: int
    seeding: str | None = None
    """Ours seeds itself this way, and stops as by default. Otherwise the start is given."""

    def start(self, rows: Array) -> Array:
        chosen = np.random.default_rng(_START_SEED).choice(len(rows), self.k, replace=False)
        return rows[load_cupy().asarray(chosen)]


def mnist(dtype: type) -> Array:
    pixels = datasets.load_mnist()[0]
    return load_cupy().asarray(pixels if dtype is np.uint8 else pixels / dtype(255))


def blobs(n: int, d: int, n_blobs: int, dtype: type) -> Array:
    """A centre and three draws from a pool of noise, as the host is too slow to draw them all."""
    cupy, rng = load_cupy(), np.random.default_rng(0)
    centers = cupy.asarray(rng.normal(size=(n_blobs, d)).astype(np.float32))
    noise = cupy.asarray(rng.normal(0, 3**-0.5, (_POOL, d)).astype(np.float32))
    rows = cupy.empty((n, d), dtype)
    for block in slices(n, 1 << 17):
        picks = cupy.asarray(rng.integers(1 << 30, size=(4, block.stop - block.start)))
        rows[block] = centers[picks[0] % n_blobs] + sum(noise[pick % _POOL] for pick in picks[1:])
    return rows


def codebook_pieces() -> Array:
    rows = blobs(65_536, 384, 4096, np.float32)
    return load_cupy().ascontiguousarray(rows.reshape(len(rows), 48, -1).swapaxes(0, 1))


_MILLION = partial(blobs, 10**6, 128, 256, np.float32)
CASES = [
    Case("MNIST uint8, k=10", partial(mnist, np.uint8), 10, 100),
    Case("MNIST float32, k=10", partial(mnist, np.float32), 10, 100),
    Case("MNIST uint8, k=256", partial(mnist, np.uint8), 256, 30),
    Case("MNIST float32, k=256", partial(mnist, np.float32), 256, 30),
    Case("1M x 128 float32, k=1024, to convergence", _MILLION, 1024, 300),
    Case(
        "5M x 768 float16, k=4096, defaults",
        partial(blobs, 5 * 10**6, 768, 1024, np.float16),
        4096,
        20,
        "auto",
    ),
]
CODEBOOKS = Case("48 codebooks", codebook_pieces, 256, 25)

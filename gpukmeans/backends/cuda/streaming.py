"""Rows that do not fit on a GPU, passed through it. Call these with that GPU as the current one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from gpukmeans.backends.cuda import driver
from gpukmeans.backends.cuda.session import UPLOAD_BYTES, device_dtype
from gpukmeans.core.arrays import Array, slices

_BYTES_BESIDE_A_ROW = 96
"""For its label, costs and weight, and for the temporary arrays that seeding makes of them."""

_MOST_WORKSPACE = 4 << 30
_FEWEST_ROWS = 256


def room_for_rows(rows: np.ndarray) -> int:
    """How many such rows the free memory holds, with space left to work on them."""
    cupy = driver.load_cupy()
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    if limit := pool.get_limit():
        free = min(free, limit - pool.used_bytes())
    row_bytes = rows.shape[1] * device_dtype(rows).itemsize + _BYTES_BESIDE_A_ROW
    # With next to no room, an attempt that runs out of memory is better than one that crawls.
    return max((free - min(free // 3, _MOST_WORKSPACE)) // row_bytes, _FEWEST_ROWS)


class DoubleBuffer:
    """Two buffers on the GPU: one is filled while the other is worked on."""

    def __init__(self, rows: np.ndarray, n_rows: int) -> None:
        self._cupy = cupy = driver.load_cupy()
        self._rows, self._device, dtype = rows, cupy.cuda.Device(), device_dtype(rows)
        self._buffers = [cupy.empty((n_rows, rows.shape[1]), dtype) for _ in range(2)]
        # Only pinned memory is copied without holding up the host. With two pieces of it, the
        # host fills one while the other crosses.
        piece = max(1, min(n_rows, UPLOAD_BYTES // (rows.shape[1] * dtype.itemsize))), rows.shape[1]
        cells = piece[0] * piece[1]
        self._staging = []
        for _ in range(2):
            memory = cupy.cuda.alloc_pinned_memory(cells * dtype.itemsize)
            pinned = np.frombuffer(memory, dtype, cells).reshape(piece)
            self._staging.append((pinned, cupy.cuda.Stream(non_blocking=True)))

    @contextmanager
    def stream(self, places: Sequence[slice]) -> Iterator[Iterator[Array]]:
        """Gives each range of rows on the GPU in turn. Asking for one ends the life of the last."""
        with ThreadPoolExecutor(1) as filler:

            def begin(turn: int) -> Future:
                # Work on this buffer's last rows may still be queued.
                self._cupy.cuda.get_current_stream().synchronize()
                return filler.submit(self._fill, self._buffers[turn % 2], places[turn])

            def arrivals(pending: Future) -> Iterator[Array]:
                for turn in range(1, len(places)):
                    arrived, pending = pending.result(), begin(turn)
                    yield arrived
                yield pending.result()

            yield arrivals(begin(0)) if places else iter(())

    def _fill(self, buffer: Array, place: slice) -> Array:
        rows = self._rows[place]
        with self._cupy.cuda.Device(self._device.id):
            for turn, piece in enumerate(slices(len(rows), len(self._staging[0][0]))):
                pinned, stream = self._staging[turn % 2]
                stream.synchronize()
                staged = pinned[: piece.stop - piece.start]
                staged[...] = rows[piece]
                buffer[piece].set(staged, stream)
            for _, stream in self._staging:
                stream.synchronize()
            return buffer[: len(rows)]

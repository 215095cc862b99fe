"""The pretend machine: its cards, their memory, and a record of what the code did."""

import threading
import weakref
from dataclasses import dataclass

import numpy as np

from tests.fake_gpu import errors

BLOCK_BYTES = 512  # CuPy's pool rounds sizes up to this, and aligns to it
POISON = 0xFF  # NaN as any float, -1 as a signed integer
SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}


@dataclass
class Card:
    id: int
    memory: int
    compute_capability: int
    multiprocessors: int = 2  # few, so that grids sized to the card stay quick to emulate
    used: int = 0
    peak: int = 0
    pool_limit: int = 0

    @property
    def shared_limit(self):
        """The most shared memory that a block can opt in to."""
        return SHARED_KIB.get(self.compute_capability, 48) * 1024


class _PerThread(threading.local):
    def __init__(self):
        self.device_id = 0
        self.streams = {}  # the current one, by device
        self.outer_devices = []
        self.outer_streams = []
        self.capturing = None


class Machine:
    active = None

    def __init__(self, devices, memory, compute_capability, order, seed, missing):
        sizes = np.broadcast_to(memory, devices).tolist()
        capabilities = np.broadcast_to(compute_capability, devices).tolist()
        self.devices = [Card(i, sizes[i], int(capabilities[i])) for i in range(devices)]
        self.order = order
        self.missing = set(missing)
        self.random = np.random.default_rng(seed)
        self.thread = _PerThread()
        self.syncs = []  # the name of each call that made the host wait
        self.launches = []  # the name of each raw kernel that ran
        self.operations = 0  # the calls of array code, which launch kernels of CuPy's own
        self.uploads = []  # the bytes of each copy from the host

    def card(self, device_id=None):
        if "driver" in self.missing:
            raise errors.CUDARuntimeError(errors.INSUFFICIENT_DRIVER)
        if not self.devices:
            raise errors.CUDARuntimeError(errors.NO_DEVICE)
        device_id = self.thread.device_id if device_id is None else device_id
        if not 0 <= device_id < len(self.devices):
            raise errors.CUDARuntimeError(errors.INVALID_DEVICE)
        return self.devices[device_id]

    def sync(self, reason):
        self.refuse_in_capture(f"{reason} waits for the device")
        self.syncs.append(reason)

    def upload(self, size):
        self.refuse_in_capture("a graph would upload from a host buffer that is gone")
        self.uploads.append(size)

    def refuse_in_capture(self, reason):
        if self.thread.capturing:
            error = errors.CUDARuntimeError(errors.CAPTURE_UNSUPPORTED)
            error.add_note(reason)
            raise error

    def enqueue(self, work, allocations, stream=None):
        """Run `work` now, or record it during a capture. It must not refer to device arrays."""
        capturing = self.thread.capturing
        if not capturing:
            work()
        elif capturing is (stream or self.thread.streams.get(self.thread.device_id)):
            capturing.recorded.append((work, [weakref.ref(a) for a in allocations]))
        else:
            self.refuse_in_capture("work on another stream would be left out of the graph")

    def require_library(self, name):
        if name in self.missing:
            error = ImportError if name == "cublas" else RuntimeError
            raise error(f"lib{name}.so.13: cannot open shared object file")


def machine() -> Machine:
    if Machine.active is None:
        raise AssertionError("the CuPy stand-in was used outside fake_gpu.installed()")
    return Machine.active


class Allocation:
    """Poisoned memory on the current card, counted until the last array over it is gone."""

    _charged = 0

    def __init__(self, size):
        self.card = card = machine().card()
        machine().refuse_in_capture("the pool may reuse a temporary that the graph still writes")
        rounded = -(-size // BLOCK_BYTES) * BLOCK_BYTES
        if card.used + rounded > min(card.memory, card.pool_limit or card.memory):
            raise errors.OutOfMemoryError(rounded, card.used)
        # The margins keep a short overrun from landing in another allocation.
        padded = np.full(size + 3 * BLOCK_BYTES, POISON, np.uint8)
        start = BLOCK_BYTES + -padded.ctypes.data % BLOCK_BYTES
        self.bytes = padded[start:][:size]
        self._charged = rounded
        card.used += rounded
        card.peak = max(card.peak, card.used)

    def __del__(self):
        if self._charged:
            self.card.used -= self._charged

    def require_current(self):
        current = machine().card().id
        if self.card.id != current:
            raise ValueError(
                f"The device where the array resides ({self.card.id}) is different from the "
                f"current device ({current}). Peer access is unavailable between these devices."
            )

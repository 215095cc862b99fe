"""cupy.cuda: devices, streams, events, graphs and the pool. Work runs at once, in call order."""

import itertools
import time

from tests.fake_gpu.errors import CAPTURE_UNSUPPORTED, CUDARuntimeError, KernelFault
from tests.fake_gpu.stand_in.machine import machine

DEFAULT_SHARED_BYTES = 48 * 1024
CUDA_VERSION = 13000


class Device:
    def __init__(self, device=None):
        self.id = machine().card().id if device is None else int(device)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __hash__(self):
        return self.id

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    def __enter__(self):
        outer = machine().thread.device_id
        self.use()
        machine().thread.outer_devices.append(outer)
        return self

    def __exit__(self, *_):
        machine().thread.device_id = machine().thread.outer_devices.pop()

    def use(self):
        machine().thread.device_id = machine().card(self.id).id
        return self

    def synchronize(self):
        machine().sync("Device.synchronize")

    @property
    def compute_capability(self):
        return str(machine().card(self.id).compute_capability)

    @property
    def mem_info(self):
        card = machine().card(self.id)
        return card.memory - card.used, card.memory

    @property
    def attributes(self):
        card = machine().card(self.id)
        return {
            "MaxSharedMemoryPerBlock": DEFAULT_SHARED_BYTES,
            "MaxSharedMemoryPerBlockOptin": card.shared_limit,
            "MaxSharedMemoryPerMultiprocessor": _shared_per_multiprocessor(card),
            "MaxThreadsPerBlock": 1024,
            "MultiProcessorCount": card.multiprocessors,
            "WarpSize": 32,
        }


def _shared_per_multiprocessor(card):
    return card.shared_limit + (1024 if card.compute_capability >= 80 else 0)


def _device_properties(device):
    card = machine().card(device)
    return {
        "name": b"Emulated GPU",
        "major": card.compute_capability // 10,
        "minor": card.compute_capability % 10,
        "totalGlobalMem": card.memory,
        "multiProcessorCount": card.multiprocessors,
        "sharedMemPerBlock": DEFAULT_SHARED_BYTES,
        "sharedMemPerBlockOptin": card.shared_limit,
        "sharedMemPerMultiprocessor": _shared_per_multiprocessor(card),
        "maxThreadsPerBlock": 1024,
        "warpSize": 32,
    }


def _device_count():
    machine().card(0)
    return len(machine().devices)


RUNTIME = {
    "CUDARuntimeError": CUDARuntimeError,
    "deviceSynchronize": lambda: Device().synchronize(),
    "driverGetVersion": lambda: 0 if "driver" in machine().missing else CUDA_VERSION,
    "getDevice": lambda: Device().id,
    "getDeviceCount": _device_count,
    "getDeviceProperties": _device_properties,
    "is_hip": False,
    "memGetInfo": lambda: Device().mem_info,
    "runtimeGetVersion": lambda: CUDA_VERSION,
    "setDevice": lambda device: Device(device).use(),
}


def is_available():
    return "driver" not in machine().missing and bool(machine().devices)


class Stream:
    _handles = itertools.count(0x1000)
    done = True

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(self._handles)
        self.device_id = -1 if null else Device().id
        self.is_non_blocking = non_blocking

    def __enter__(self):
        outer = get_current_stream()
        self.use()
        machine().thread.outer_streams.append((Device().id, outer))
        return self

    def __exit__(self, *_):
        device_id, outer = machine().thread.outer_streams.pop()
        machine().thread.streams[device_id] = outer

    def use(self):
        self._require_current_device()
        machine().thread.streams[Device().id] = self
        return self

    def _require_current_device(self):
        if self.device_id not in (-1, Device().id):
            raise RuntimeError(f"This stream was not created on device {Device().id}")

    def synchronize(self):
        machine().sync("Stream.synchronize")

    def record(self, event=None):
        event = event or Event(disable_timing=True)
        event.record(self)
        return event

    def wait_event(self, event):
        machine().refuse_in_capture("capture across streams is not modelled")

    def is_capturing(self):
        return machine().thread.capturing is self

    def begin_capture(self, mode=None):
        if not self.ptr:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        machine().refuse_in_capture("a capture is already under way")
        self.recorded = []
        machine().thread.capturing = self

    def end_capture(self):
        if not self.is_capturing():
            raise CUDARuntimeError(CAPTURE_UNSUPPORTED)
        machine().thread.capturing = None
        return Graph(self.recorded, self.device_id)


Stream.null = Stream(null=True)


def get_current_stream(device_id=-1):
    device_id = Device().id if device_id == -1 else device_id
    return machine().thread.streams.get(device_id, Stream.null)


class Graph:
    """Like a real graph, it holds addresses and keeps no array alive."""

    def __init__(self, recorded, device_id):
        self._recorded = recorded
        self._device_id = device_id

    def upload(self, stream=None):
        pass

    def launch(self, stream=None):
        machine().refuse_in_capture("a graph cannot be launched into a capture")
        if Device().id != self._device_id:
            raise KernelFault(f"the graph was captured on device {self._device_id}")
        for work, allocations in self._recorded:
            if any(allocation() is None for allocation in allocations):
                raise KernelFault("the graph uses an array that has been freed")
            work()


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._time = None

    def record(self, stream=None):
        machine().refuse_in_capture("events in a graph are not modelled")
        self._time = time.perf_counter()

    def synchronize(self):
        machine().sync("Event.synchronize")


def get_elapsed_time(start_event, end_event):
    return 1000 * (end_event._time - start_event._time)


def alloc_pinned_memory(size):
    return bytearray(b"\xff" * size)


class MemoryPool:
    """Caches nothing, so all that it holds is in use."""

    def used_bytes(self):
        return machine().card().used

    total_bytes = used_bytes

    def free_bytes(self):
        return 0

    def get_limit(self):
        return machine().card().pool_limit

    def set_limit(self, size):
        machine().card().pool_limit = size

    def free_all_blocks(self, stream=None):
        machine().refuse_in_capture("freeing memory waits for the device")

"""Checks GPU code with no GPU.

`installed` puts a strict stand-in for CuPy in place, whose raw kernels run on an emulator.
`compile_for` builds the same source for real cards with NVRTC.
"""

import contextlib
import sys
from collections.abc import Iterator

from tests.fake_gpu.emulator.kernel import ORDERS
from tests.fake_gpu.errors import CompileException, KernelFault
from tests.fake_gpu.nvrtc import ARCHITECTURES, compile_for
from tests.fake_gpu.requirements import require_emulator, require_nvrtc
from tests.fake_gpu.stand_in.dlpack import ForeignTensor
from tests.fake_gpu.stand_in.machine import Machine
from tests.fake_gpu.stand_in.modules import MODULES

__all__ = [
    "ARCHITECTURES",
    "ORDERS",
    "CompileException",
    "ForeignTensor",
    "KernelFault",
    "compile_for",
    "installed",
    "require_emulator",
    "require_nvrtc",
]


@contextlib.contextmanager
def installed(
    devices=1, memory=2**30, compute_capability=90, *, order="shuffled", seed=0, missing=()
) -> Iterator[Machine]:
    """Make `import cupy` give the stand-in, and yield the machine that it runs on.

    `memory` (bytes) and `compute_capability` take one value, or one for each device. `order` is
    the emulator's schedule. `missing` may name "driver", "nvrtc" and "cublas".
    """
    machine = Machine(devices, memory, compute_capability, order, seed, missing)
    machine.cupy = MODULES["cupy"]
    names = [name for name in sys.modules if name.partition(".")[0] in ("cupy", "cupyx")]
    hidden = {name: sys.modules.pop(name) for name in names}
    outer, Machine.active = Machine.active, machine
    sys.modules.update(MODULES)
    try:
        yield machine
    finally:
        Machine.active = outer
        for name in MODULES:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)

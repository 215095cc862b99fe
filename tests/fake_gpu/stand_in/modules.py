"""Lays the stand-in out as CuPy's modules. They are made once, so that a kept import stays good."""

from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import numpy as np

from tests.fake_gpu import errors
from tests.fake_gpu.stand_in import allowed, cuda
from tests.fake_gpu.stand_in.array import MemoryPointer, ndarray
from tests.fake_gpu.stand_in.dlpack import from_dlpack
from tests.fake_gpu.stand_in.functions import FUNCTIONS, ufunc
from tests.fake_gpu.stand_in.raw import RawKernel, RawModule

MODULES = {}


def _add_module(name, *members, **named_members):
    def refuse(attribute):
        raise AttributeError(
            f"the stand-in {name} has no {attribute!r}; if CuPy 14 does, add it to {__package__}"
        )

    module = MODULES[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update({m.__name__: m for m in members}, __getattr__=refuse, **named_members)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(MODULES[parent], child, module)


_add_module(
    "cupy",
    *(RawKernel, RawModule, cuda.is_available, from_dlpack, ndarray, ufunc),
    **FUNCTIONS,
    **{name: getattr(np, name) for name in allowed.FROM_NUMPY},
    get_array_module=lambda *xs: MODULES["cupy"] if ndarray in map(type, xs) else np,
    get_default_memory_pool=cuda.MemoryPool,
    __version__="14.2.0",
)
_add_module(
    "cupy.cuda",
    *(cuda.Device, cuda.Event, cuda.Graph, cuda.MemoryPool, cuda.Stream, MemoryPointer),
    *(cuda.alloc_pinned_memory, cuda.get_current_stream, cuda.get_elapsed_time, cuda.is_available),
)
_add_module("cupy.cuda.compiler", errors.CompileException)
_add_module("cupy.cuda.driver", errors.CUDADriverError)
_add_module("cupy.cuda.memory", errors.OutOfMemoryError)
_add_module("cupy.cuda.nvrtc", errors.NVRTCError)
_add_module("cupy.cuda.runtime", **cuda.RUNTIME)

"""The solver of ``core.transport``, compiled as it stands."""

from types import FunctionType

from gpukmeans.backends.cpu.jit import kernel, subroutine
from gpukmeans.core import transport

# Copies of its functions call each other's compiled forms, and the originals stay plain Python.
_names = vars(transport).copy()
for _name, _function in vars(transport).items():
    if isinstance(_function, FunctionType) and _function.__module__ == transport.__name__:
        _compiled = kernel if _function is transport.augment else subroutine
        _names[_name] = _compiled(FunctionType(_function.__code__, _names))

augment = _names["augment"]

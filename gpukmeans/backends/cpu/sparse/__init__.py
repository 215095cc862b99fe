"""Sparse rows on the CPU: Numba kernels that give the very bits of ``backends.sparse``.

A row gets its label as in ``cpu.search``, from bounds (``hamerly``), a ``filter``, and an exact
recheck by the ``reference``.
"""

from gpukmeans.backends.cpu.sparse.points import CpuSparsePoints

__all__ = ["CpuSparsePoints"]

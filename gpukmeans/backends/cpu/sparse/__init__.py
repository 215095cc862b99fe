"""Sparse rows on the CPU: Numba kernels that give the very bits of ``backends.sparse``."""

from gpukmeans.backends.cpu.sparse.points import CpuSparsePoints

__all__ = ["CpuSparsePoints"]

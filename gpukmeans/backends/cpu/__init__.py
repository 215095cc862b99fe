"""The tuned CPU backend: serial Numba kernels over ranges of rows, on a pool of threads."""

from gpukmeans.backends.cpu.points import CpuPoints

__all__ = ["CpuPoints"]

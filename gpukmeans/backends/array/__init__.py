"""The whole backend protocol in plain array code, for NumPy or CuPy. Tuned backends extend it."""

from gpukmeans.backends.array.points import ArrayPoints

__all__ = ["ArrayPoints"]

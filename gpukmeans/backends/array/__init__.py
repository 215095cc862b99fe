"""The whole seam in plain array code, for NumPy or CuPy. Tuned backends override its passes."""

from gpukmeans.backends.array.points import ArrayPoints

__all__ = ["ArrayPoints"]

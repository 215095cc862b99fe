"""Sparse rows in plain array code, for NumPy or CuPy. The CPU backend overrides its passes."""

from gpukmeans.backends.sparse.points import SparsePoints
from gpukmeans.backends.sparse.rows import SparseRows

__all__ = ["SparsePoints", "SparseRows"]

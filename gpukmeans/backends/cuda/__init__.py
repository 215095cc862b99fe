"""The GPU backend. Importing this package does not import CuPy."""

from gpukmeans.backends.cuda.session import adopt, points_on_gpu, would_gain

__all__ = ["adopt", "points_on_gpu", "would_gain"]

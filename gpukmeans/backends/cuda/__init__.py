"""The GPU backend. Importing this package does not import CuPy."""

from gpukmeans.backends.cuda.session import adopt, on_gpu, points_of, points_on_gpu, would_gain
from gpukmeans.backends.cuda.streaming import room_for_rows

__all__ = ["adopt", "on_gpu", "points_of", "points_on_gpu", "room_for_rows", "would_gain"]

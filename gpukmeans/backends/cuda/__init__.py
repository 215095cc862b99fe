"""The GPU backend. Importing this package does not import CuPy.

A row gets its label in two launches, which ``assigner`` queues. A *filter* scores every centre in
low precision, and shortlists those that its error bound cannot rule out. Most rows have only one.
For the others, the ``recheck`` kernel compares the shortlist in float64.

``points`` has the passes, ``accumulators`` the sums of each cluster, and ``step_graph`` joins
labelling, sums and the update in one captured graph. The CUDA source is in ``kernels/``.
"""

from gpukmeans.backends.cuda.session import adopt, on_gpu, points_of, points_on_gpu, would_gain
from gpukmeans.backends.cuda.streaming import room_for_rows

__all__ = ["adopt", "on_gpu", "points_of", "points_on_gpu", "room_for_rows", "would_gain"]

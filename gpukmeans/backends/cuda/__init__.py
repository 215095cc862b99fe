"""The GPU backend. Importing this package does not import CuPy.

A row gets its label from two kernels, which ``assigner`` queues. ``shortlist`` is the *filter*: it
scores every centre in low precision, and keeps those that its error bound cannot rule out. Most
rows have only one. For the others, ``recheck`` compares them by the reference distance. On tensor
cores, ``pack`` first rounds the centres and lays them out in *panels*: the groups scored at once.

``points`` has the passes, ``accumulators`` the sums of each cluster, and ``step_graph`` joins
labelling, sums and the update in one captured graph. With many centres, ``bounds`` skips settled
rows. The CUDA source is in ``kernels/``.
"""

from gpukmeans.backends.cuda import minibatch, stack  # noqa: F401 (they register themselves)
from gpukmeans.backends.cuda.estimates import note_finished, would_gain
from gpukmeans.backends.cuda.session import adopt, on_gpu, points_of, points_on_gpu
from gpukmeans.backends.cuda.streaming import room_for_rows

__all__ = [
    "adopt",
    "note_finished",
    "on_gpu",
    "points_of",
    "points_on_gpu",
    "room_for_rows",
    "would_gain",
]

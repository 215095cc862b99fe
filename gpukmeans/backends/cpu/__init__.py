"""The tuned CPU backend: serial Numba kernels over ranges of rows, on a pool of threads.

``points`` is the way in. ``search`` labels rows, ``sums`` keeps the clusters' sums, ``steps`` fuses
the two into Lloyd steps, and ``seeding`` does k-means++. ``simd`` has the vector code that they
use.

Shapes speak of n rows, d columns and k centres. In every dense kernel:

* ``rows`` (n, d) has any real type and layout, and ``centers`` (k, d) is float64.
* ``scales`` (n,) brings each row to length 1 for cosine, and ``weights`` (n,) weighs it. Either is
  empty if it would hold only ones.
* ``is_l2`` chooses squared differences, or else absolute ones (L1). Other metrics never come here.
* Nothing is allocated and no index is checked, so the caller provides the outputs and the scratch
  space. An index is often cast to unsigned, which spares Numba a test for negative ones.
"""

from gpukmeans.backends.cpu.points import CpuPoints
from gpukmeans.backends.cpu.stream import CpuStream

__all__ = ["CpuPoints", "CpuStream"]

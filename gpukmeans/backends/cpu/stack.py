"""Labelling a stack of small problems."""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.search import brute_force

_assign = inline(brute_force.assign)


@kernel
def label_stack(
    rows: np.ndarray,
    scales: np.ndarray,
    centers: np.ndarray,
    wanted: np.ndarray,
    scratch: brute_force.Scratch,
    labels: np.ndarray,
) -> None:
    """``ArrayPasses.label_stack``, for ``rows`` (p n, d) and ``centers`` (p, k, d)."""
    n_rows, k = len(rows) // len(centers), centers.shape[1]
    for problem in range(len(centers)):
        if wanted[problem]:
            start = problem * n_rows
            _assign(rows, scales, start, start + n_rows, centers[problem], scratch, labels)
            for row in range(start, start + n_rows):
                labels[np.uintp(row)] += problem * k

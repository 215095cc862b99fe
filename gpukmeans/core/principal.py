"""Principal axes, from whichever eigenproblem is smallest."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpukmeans.core import krylov
from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.batches import BATCH_CELLS, dense, is_csr
from gpukmeans.core.moments import Moments, moments, scatter_times
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError, Parameter

_DIRECT_SIDE = 4096
"""The largest eigenproblem that is solved whole when only a few axes are wanted."""

_MOST_CELLS = 1 << 30
_FIRST_GUESS = 32


class Principal(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray
    """Orthonormal rows."""
    squares: np.ndarray
    """The sum of squares along each axis, descending."""
    total: float
    """The sum of squares in all directions."""


def principal_axes(points: Points, wanted: int | float) -> Principal:
    """``wanted`` is a number of axes, or a share of the variance for them to exceed."""
    (n_rows, n_columns), side = points.shape, min(points.shape)
    sparse = is_csr(points.stored_rows(np.arange(1)))

    count = wanted if isinstance(wanted, int) else min(_FIRST_GUESS, side)
    found = None
    while _iterates(points.shape, count, sparse):
        found = found or moments(points, None, full=False)
        squares, axes = _by_iteration(points, found, count, sparse)
        total = float(found.squares.sum())
        if isinstance(wanted, int) or squares.sum() > wanted * total or total == 0:
            kept = _how_many(squares, total, wanted)
            return _finish(found, squares[:kept], axes[:, :kept])
        # No later axis holds more than the last one did, so at least this many are missing.
        missing = (wanted * total - squares.sum()) / max(squares[-1], total / 2**52)
        count = min(max(2 * count, count + int(missing)), side)

    if n_columns <= n_rows:
        found = moments(points, None, full=True)
        return _finish(found, *_leading(found.scatter, wanted))
    found = found or moments(points, None, full=False)
    return _finish(found, *_by_gram(points, found, wanted))


def with_fixed_signs(axes: np.ndarray) -> np.ndarray:
    """Make the largest entry of each row positive. Of entries that tie to rounding, the first."""
    sizes = abs(axes)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    flips = axes[np.arange(len(axes)), first] < 0
    return np.ascontiguousarray(np.where(flips[:, None], -axes, axes))


def _iterates(shape: tuple[int, int], count: int, sparse: bool) -> bool:
    """Whether a Krylov solver should beat a direct one."""
    _check_size(count, shape[1])
    side, length, width = min(shape), max(shape), krylov.block_width(count)
    if krylov.BASIS_BLOCKS * width >= side:
        return False
    if sparse:  # Its passes are cheap, while its Gram matrix is made from dense columns.
        return shape[1] > _DIRECT_SIDE // 4
    # Rough costs for each cell: a dozen passes, against one product and a whole eigenproblem.
    return side > _DIRECT_SIDE or 12 * (4 * width + 150) < side + 12 * side**2 / length


def _finish(found: Moments, squares: np.ndarray, axes: np.ndarray) -> Principal:
    total = float(found.squares.sum())
    return Principal(found.means[0], with_fixed_signs(axes.T), np.maximum(squares, 0), total)


def _how_many(squares: np.ndarray, total: float, wanted: int | float) -> int:
    if isinstance(wanted, int):
        return wanted
    return min(int((squares.cumsum() < wanted * total).sum()) + 1, len(squares))


def _leading(matrix: np.ndarray, wanted: int | float) -> tuple[np.ndarray, np.ndarray]:
    # Where units are mixed, the small eigenvalues keep their digits only if large entries lead.
    order = np.argsort(-matrix.diagonal(), kind="stable")
    # Constant columns come last, and need no solving unless their axes are wanted.
    used = order[: max(np.count_nonzero(matrix.diagonal()), math.ceil(wanted))]
    values, vectors = np.linalg.eigh(matrix.take(used, axis=0).take(used, axis=1))
    kept = _how_many(values[::-1], matrix.trace(), wanted)
    axes = np.zeros((len(matrix), kept))
    axes[used] = vectors[:, ::-1][:, :kept]
    return values[::-1][:kept], axes


def _by_iteration(
    points: Points, found: Moments, count: int, sparse: bool
) -> tuple[np.ndarray, np.ndarray]:
    if (total := found.squares.sum()) == 0:
        return np.zeros(count), np.eye(points.shape[1], count)
    solve = krylov.leading_one_by_one if sparse else krylov.leading_by_blocks
    shares, axes = solve(
        lambda vectors: scatter_times(points, None, found, vectors) / total, points.shape[1], count
    )
    return shares * total, axes


def _by_gram(points: Points, found: Moments, wanted: int | float) -> tuple[np.ndarray, np.ndarray]:
    """With fewer rows than columns, the products of rows have the same eigenvalues."""
    gram = sum(slab @ slab.T for slab in _centred_columns(points, found))
    squares, mixes = _leading(to_host(gram), wanted)
    _check_size(len(squares), points.shape[1])
    mixes = points.xp.asarray(mixes)
    axes = np.vstack([to_host(slab.T @ mixes) for slab in _centred_columns(points, found)])
    # Unlike division by their lengths, this also makes proper axes of those with no variance.
    return squares, np.linalg.qr(axes)[0]


def _centred_columns(points: Points, found: Moments) -> Iterator[Array]:
    xp, (n_rows, n_columns) = points.xp, points.shape
    for columns in slices(n_columns, max(BATCH_CELLS // n_rows, n_rows)):

        def cut(block: Array, columns: slice = columns) -> Array:
            return dense(block[:, columns])

        cells = points.map(cut)
        slab = (to_host(cells) if xp is np else cells) - xp.asarray(found.origins[0, columns])
        slab -= xp.asarray(found.offsets[0, columns])
        yield slab


def _check_size(count: int, n_columns: int) -> None:
    if count * n_columns > _MOST_CELLS:
        raise InputError(
            f"{count:,} components of {n_columns:,} features would take more than "
            f"{8 * _MOST_CELLS >> 30} GiB. Give a smaller ",
            Parameter("n_components"),
            ".",
        )

"""Fisher's discriminant axes: where classes lie farthest apart for the spread within them."""

from typing import NamedTuple

import numpy as np

from gpukmeans.core.krylov import conjugate_gradients
from gpukmeans.core.moments import moments, scatter_times
from gpukmeans.core.points import Points
from gpukmeans.core.principal import with_fixed_signs
from gpukmeans.errors import InputError, Parameter

_DIRECT_COLUMNS = 4096
_RIDGE = 1e-10
"""The least shrinkage. It lets a singular scatter be solved, and hardly moves any other."""

_FLAT_SPREAD = 1e-3
"""What stands in for a spread of 0 within the classes, as a share of that between them."""


class Discriminant(NamedTuple):
    mean: np.ndarray
    class_means: np.ndarray
    axes: np.ndarray
    """Rows, scaled so that the shrunk variance within the classes is 1 along each."""
    shares: np.ndarray
    """Each axis's share of the variance between the classes."""
    coefficients: np.ndarray
    intercepts: np.ndarray
    """A row x has the class for which ``coefficients @ x + intercepts`` is greatest."""
    covariance: np.ndarray | None
    shrinkage: float


def discriminant_axes(
    points: Points,
    codes: np.ndarray,
    priors: np.ndarray,
    shrinkage: float | None,
    with_covariance: bool = False,
    to_sphere: bool = False,
) -> Discriminant:
    """One axis fewer than the classes, or one for each column. ``None`` chooses the shrinkage.

    It shrinks towards each column's own variance, or ``to_sphere``, towards their mean.
    """
    n_rows, n_columns = points.shape
    direct = n_columns <= _DIRECT_COLUMNS and shrinkage != 1
    found = moments(points, codes, full=direct or with_covariance)
    mean, offsets = found.spread()
    mean, offsets = mean + priors @ offsets, offsets - priors @ offsets
    weights = np.sqrt(priors)

    # In units of each column's spread within the classes, their scatter is a correlation matrix.
    squares = np.full(n_columns, found.squares.mean()) if to_sphere else found.squares
    varies = squares > 0
    spreads = np.sqrt(np.maximum(squares, 0) / n_rows)
    spreads[~varies] = _FLAT_SPREAD * np.linalg.norm(offsets.T[~varies] * weights, axis=1)
    scales = 1 / np.where(spreads > 0, spreads, np.inf)[:, None]
    apart = offsets.T * scales
    if shrinkage is None:
        shrinkage = _automatic_shrinkage(int(varies.sum()), max(n_rows - len(priors), 1))
    diagonal = np.where(varies, max(shrinkage, _RIDGE), 1.0)
    weight = (1 - shrinkage) / n_rows

    if shrinkage == 1:
        solved = apart
    elif direct:
        within = found.scatter * scales * (scales.T * weight)
        within[np.diag_indices(n_columns)] += diagonal
        solved = np.linalg.solve(within, apart)
    else:

        def times(vectors: np.ndarray) -> np.ndarray:
            scattered = scatter_times(points, codes, found, scales * vectors)
            return weight * scales * scattered + diagonal[:, None] * vectors

        solved = conjugate_gradients(times, apart)

    axes, shares = _best_mixes(apart * weights, solved * weights, min(len(priors) - 1, n_columns))
    axes, coefficients = with_fixed_signs((scales * axes).T), (scales * solved).T.copy()
    with np.errstate(divide="ignore"):  # A class may have a prior of 0.
        intercepts = np.log(priors) - (coefficients * (mean + offsets / 2)).sum(axis=1)
    covariance = None
    if with_covariance:
        covariance = weight * found.scatter + np.diag(shrinkage / n_rows * squares)
    return Discriminant(
        mean, found.means, axes, shares, coefficients, intercepts, covariance, shrinkage
    )


def _automatic_shrinkage(n_columns: int, freedom: int) -> float:
    """Columns per row measure how far chance alone can part the classes.

    Ledoit and Wolf's amount suits the matrix but not its inverse. It leaves the directions that
    the rows happen to miss so quiet that 100 images still separate under shuffled labels.
    """
    return min(1.0, n_columns / (2 * freedom))


def _best_mixes(apart: np.ndarray, solved: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every axis is a mix of the columns of ``solved``, which leaves a small eigenproblem."""
    # With more classes than columns, the same span has a smaller basis.
    basis = np.linalg.qr(apart.T)[0]
    apart, solved = apart @ basis, solved @ basis
    values, mixes = np.linalg.eigh(apart.T @ solved)
    values, mixes = values[::-1][:count], mixes[:, ::-1][:, :count]
    if not values[0] > 0:
        raise InputError(
            "Every class has the same mean, so no axis separates them. Check ", Parameter("y"), "."
        )
    # Class means that lie in fewer dimensions than there are axes leave the last axes at zero.
    real = values > 4 * np.finfo(float).eps * values[0]
    values = np.where(real, values, 0)
    return solved @ mixes / np.sqrt(np.where(real, values, np.inf)), values / values.sum()

"""Solvers for a symmetric matrix that is known only by its products. They run on the host.

Each product is a pass over the rows, so they work on many vectors at once.
"""

from collections.abc import Callable

import numpy as np

from gpukmeans.errors import InputError, Parameter

Product = Callable[[np.ndarray], np.ndarray]

BASIS_BLOCKS = 8
_TOLERANCE = 1e-9
_ROUNDING = 1e-14
_MOST_PASSES = 2000
_SHORTEST, _INDEPENDENT = 1e-100, 1e-10


def block_width(count: int) -> int:
    """A few spare vectors hasten the last wanted ones, and products take eight at a time."""
    return (count + 12) // 8 * 8


def leading_by_blocks(times: Product, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues, descending, and their vectors as columns.

    Block Lanczos with thick restarts, in Davidson's form: the basis grows by the residuals.
    """
    width = block_width(count)
    room = np.empty((2, BASIS_BLOCKS * width, size)).transpose(0, 2, 1)
    basis, projected = room[0, :, :0], np.empty((0, 0))
    fresh = np.random.default_rng(0).standard_normal((size, width))
    for _ in range(_MOST_PASSES):
        for _ in range(2):  # Once is not enough for a vector that nearly lies in the basis.
            fresh = _orthonormal(fresh - basis @ (basis.T @ fresh))
        image, new = times(fresh), slice(len(projected), len(projected) + fresh.shape[1])
        room[0, :, new], room[1, :, new] = fresh, image
        basis, images = room[:, :, : new.stop]
        projected = np.pad(projected, (0, fresh.shape[1]))
        projected[new] = image.T @ basis
        values, mixes = np.linalg.eigh(projected, "L")
        values, mixes = values[::-1], mixes[:, ::-1].copy()
        vectors = basis @ mixes[:, :width]
        residuals = images @ mixes[:, :width] - vectors * values[:width]
        allowed = np.maximum(_TOLERANCE * values[:width], _ROUNDING * values[0])
        unsettled = np.linalg.norm(residuals / values[0], axis=0) > allowed / values[0]
        if not unsettled[:count].any():
            return values[:count], vectors[:, :count]
        fresh = residuals[:, unsettled]
        if basis.shape[1] + fresh.shape[1] > BASIS_BLOCKS * width:
            kept = mixes[:, : 3 * width]
            room[:, :, : 3 * width] = basis @ kept, images @ kept
            basis, projected = room[0, :, : 3 * width], np.diag(values[: 3 * width])
    raise InputError("The components did not converge. Standardise the columns, or ask for fewer.")


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """A basis for some columns. A second call takes it from nearly orthonormal to fully so."""
    products = vectors.T @ vectors
    lengths = np.sqrt(products.diagonal())
    if lengths.min() > _SHORTEST:
        values, mixes = np.linalg.eigh(products / lengths / lengths[:, None])
        if values[0] > _INDEPENDENT:
            return vectors @ (mixes / lengths[:, None] / np.sqrt(values))
    return np.linalg.qr(vectors)[0]  # Many times slower, but it needs no independence.


def leading_one_by_one(times: Product, size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The same from ARPACK, whose smaller basis wins where a pass is cheap, as on sparse rows."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    matrix = LinearOperator((size, size), lambda v: times(v.reshape(size, 1)), dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(matrix, count, which="LA", v0=start, tol=_TOLERANCE)
    return values[::-1], vectors[:, ::-1]


def conjugate_gradients(times: Product, targets: np.ndarray) -> np.ndarray:
    """Solve a positive definite system for each column of ``targets``."""
    solution, residual, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    squares = (residual * residual).sum(axis=0)
    allowed = _TOLERANCE**2 * squares
    for _ in range(_MOST_PASSES):
        if not (active := squares > allowed).any():
            return solution
        moving = direction[:, active]
        image = times(moving)
        stride = squares[active] / (moving * image).sum(axis=0)
        solution[:, active] += stride * moving
        residual[:, active] -= stride * image
        before, squares = squares, (residual * residual).sum(axis=0)
        direction[:, active] = residual[:, active] + squares[active] / before[active] * moving
    raise InputError(
        "The scatter within the classes is too nearly singular. Raise ", Parameter("shrinkage"), "."
    )

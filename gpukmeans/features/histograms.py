"""Histograms of the directions of an image's edges."""

from typing import Any

import numpy as np

from gpukmeans.backends import dispatch
from gpukmeans.backends.stages import run_stage
from gpukmeans.core.arrays import Array, is_sparse, namespace, on_card_of, slices
from gpukmeans.core.metric import EUCLIDEAN
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError
from gpukmeans.features.upright import SIDE, upright
from gpukmeans.inputs.arrays import as_numbers

_DIRECTIONS = 16
_HALF_WIDTH = np.radians(30)  # An edge counts towards each direction within this angle of its own.
_CELLS = 7  # Along each side.
_CELL_BLUR = 0.6  # In cell widths.
_POWER = 0.5  # Below 1, so that the strongest edges do not drown the rest.
_SHARED = 0.7  # How much of what all of a cell's directions share is taken away.
_N_FEATURES = _DIRECTIONS * _CELLS**2

_HOST_BLOCK_CELLS = 1 << 22  # In smaller blocks, threads spend their time waiting for the GIL.
_DEVICE_BLOCK_CELLS = 1 << 25


def gradient(images: Any, *, device: str = "auto") -> Array:
    """Describe grey images by the directions of their edges, place by place.

    Each image is first centred, set upright and brought to one size. Its features depend on no
    other image, nor on its range of values, nor on whether it is light on dark or dark on light.

    Args:
        images: real numbers, of shape (n, height, width).
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".

    Returns:
        A float32 row of length 1 for each image, or of zeros for a blank one.
    """
    stack = _as_images(images)
    n, height, width = stack.shape
    cells = _DIRECTIONS * SIDE**2 + 4 * height * width + 4 * SIDE * (height + width)

    def job(points: Points) -> Array:
        xp = points.xp
        directions, pooling = xp.asarray(_directions()), xp.asarray(_pooling())
        features = xp.empty((n, _N_FEATURES), np.float32)

        def describe(block: slice) -> None:
            some = points.take(xp.arange(block.start, block.stop)).reshape(-1, height, width)
            if not bool(xp.isfinite(some).all()):
                raise InputError(
                    f"Image {points.first_nonfinite()[0]} (counting from 0) holds NaN or infinity. "
                    "Fill those pixels or drop the image."
                )
            features[block] = _histograms(upright(some), directions, pooling)

        size = (_HOST_BLOCK_CELLS if xp is np else _DEVICE_BLOCK_CELLS) // cells
        run_stage("features", xp, describe, slices(n, size))
        return features

    with on_card_of(stack):
        rows = stack.reshape(n, -1)
    features = dispatch.run(job, rows, None, EUCLIDEAN, device=device, work=50 * n * cells)
    return dispatch.like_input(features, rows)


def _as_images(images: Any) -> Array:
    stack = images if is_sparse(images) else as_numbers(images, "images")
    if stack.ndim != 3 or is_sparse(stack):
        cure = {
            2: "Use images.reshape(-1, height, width) for rows of pixels, or images[None] for one.",
            4: "For colour images, average the channels first.",
        }.get(stack.ndim, "Give a dense stack of them.")
        raise InputError(
            "Gradient features need grey images, of shape (n, height, width), but the shape is "
            f"{stack.shape}. {cure}"
        )
    if stack.size == 0:
        raise InputError(f"images has shape {stack.shape}, with no pixels. Check that it loaded.")
    return stack


def _histograms(images: Array, directions: Array, pooling: Array) -> Array:
    # Every product is a stack of small ones, so that an image's bits do not depend on its block.
    xp, n = namespace(images), len(images)
    down, across = _sobel(images), _sobel(images.transpose(0, 2, 1)).transpose(0, 2, 1)
    edges = xp.stack([across, down, xp.sqrt(across**2 + down**2)], axis=1)
    votes = directions @ edges.reshape(n, 3, -1)
    xp.maximum(votes, 0, out=votes)
    by_column = (votes.reshape(n, -1, SIDE - 2) @ pooling).reshape(n, _DIRECTIONS, -1, _CELLS)
    # One product for all of an image's directions, since threads queue for each call of BLAS.
    by_cell = by_column.transpose(0, 1, 3, 2).reshape(n, -1, SIDE - 2) @ pooling
    counts = by_cell.reshape(n, _DIRECTIONS, _CELLS, _CELLS).transpose(0, 1, 3, 2) ** _POWER
    counts -= _SHARED * counts.mean(axis=1, keepdims=True)
    counts = counts.reshape(n, -1)
    lengths = xp.sqrt((counts**2).sum(axis=1, keepdims=True))
    return counts / xp.where(lengths > 0, lengths, np.float32(1))


def _sobel(images: Array) -> Array:
    """The slope down each image, inside its outermost pixels."""
    slope = images[:, 2:] - images[:, :-2]
    pairs = slope[:, :, 1:] + slope[:, :, :-1]
    return pairs[:, :, 1:] + pairs[:, :, :-1]


def _directions() -> np.ndarray:
    """Maps an edge (x, y, length) to length * (cos(angle to a direction) - cos(half width))."""
    angles = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
    columns = np.cos(angles), np.sin(angles), np.full(_DIRECTIONS, -np.cos(_HALF_WIDTH))
    return np.stack(columns, axis=1, dtype=np.float32)


def _pooling() -> np.ndarray:
    """The weight of each pixel of a line in each cell along it."""
    pixels = (np.arange(SIDE - 2) + 0.5) * _CELLS / (SIDE - 2)
    weights = np.exp(-0.5 * ((pixels[:, None] - np.arange(_CELLS) - 0.5) / _CELL_BLUR) ** 2)
    return np.where(weights > 1e-6, weights, 0).astype(np.float32)  # Subnormal products are slow.

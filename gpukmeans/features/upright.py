"""Redrawing each image's subject light on dark, centred, upright and at one size."""

from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, namespace

SIDE = 28
"""The height and width of the redrawn image."""

_SPAN = 2.1  # Standard deviations of the subject from the centre of the canvas to its edge.
_STEP = 2 * _SPAN / (SIDE - 1)
_STRIP = 2 * SIDE  # Columns kept before the slant is taken out.
_USUAL_ASPECT = 0.8
_PIXEL_VARIANCE = 1 / 12


class Pose(NamedTuple):
    """Where each image's subject lies, in pixels. Each array has shape (n, 1)."""

    y: Array
    x: Array
    height: Array
    width: Array
    slant: Array


def upright(images: Array) -> Array:
    """From finite float64 images of any size to float32 ones of ``SIDE`` by ``SIDE``."""
    ink = _ink(images)
    return _redraw(ink, _pose(ink))


def _ink(images: Array) -> Array:
    """The departure from the background, mostly positive and at most 1 in size."""
    xp = namespace(images)
    edges = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    border = xp.sort(xp.concatenate(edges, axis=1), axis=1) / 4  # So that no sum overflows.
    middle = border.shape[1] // 2
    ink = images / 4
    ink -= ((border[:, middle - 1] + border[:, middle]) / 2)[:, None, None]
    ink /= _or_one(abs(ink).max(axis=(1, 2), keepdims=True))
    ink = ink.astype(np.float32)
    ink *= xp.where(ink.sum(axis=(1, 2), keepdims=True) < 0, np.float32(-1), np.float32(1))
    return ink


def _pose(ink: Array) -> Pose:
    xp = namespace(ink)
    mass = ink * ink  # Squares keep faint noise in the background from counting.
    mass /= _or_one(mass.sum(axis=(1, 2), keepdims=True))

    def spread(shares: Array) -> tuple[Array, Array, Array]:
        places = xp.arange(shares.shape[1], dtype=np.float32)
        mean = (shares * places).sum(axis=1, keepdims=True)
        offsets = places - mean
        return mean, offsets, (shares * offsets**2).sum(axis=1, keepdims=True) + _PIXEL_VARIANCE

    y, down, variance_y = spread(mass.sum(axis=2))
    x, across, variance_x = spread(mass.sum(axis=1))
    covariance = ((mass @ across[:, :, None])[:, :, 0] * down).sum(axis=1, keepdims=True)
    slant, height = covariance / variance_y, xp.sqrt(variance_y)
    width = xp.sqrt(xp.maximum(variance_x - slant * covariance, _PIXEL_VARIANCE))
    # Stretching only half way to one shape keeps a thin subject thin.
    return Pose(y, x, height, xp.sqrt(width * height * _USUAL_ASPECT), slant)


def _redraw(ink: Array, pose: Pose) -> Array:
    xp, (n, height, width) = namespace(ink), ink.shape
    grid = xp.linspace(-_SPAN, _SPAN, SIDE, dtype=np.float32)
    lines = _resampler(pose.y + pose.height * grid, pose.height * _STEP, height) @ ink

    # Of a small image, the strip holds whole pixels, so they are interpolated only once.
    reach = _SPAN * (abs(pose.slant) * pose.height + pose.width)
    pitch = xp.maximum(2 * reach / (_STRIP - 4), 1)
    left = xp.floor(pose.x - reach)
    places = left + pitch * xp.arange(_STRIP, dtype=np.float32)
    blur = xp.maximum(pitch, pose.width * _STEP)
    strip = (lines @ _resampler(places, blur, width).transpose(0, 2, 1)).ravel()

    middles = (pose.x - left + pose.slant * pose.height * grid) / pitch
    wanted = xp.maximum(middles[:, :, None] + (pose.width / pitch * grid)[:, None], 0)
    whole = xp.floor(wanted)
    cells = whole.astype(np.intp) + _STRIP * xp.arange(n * SIDE).reshape(n, SIDE, 1)
    before, after = strip.take(cells), strip[1:].take(cells)
    return before + (wanted - whole) * (after - before)


def _resampler(places: Array, blur: Array, length: int) -> Array:
    """Matrices that interpolate a line of pixels at ``places``, averaging where they shrink it."""
    xp = namespace(places)
    sharpness = 1 / xp.maximum(blur, 1)[:, :, None]
    weights = abs(places[:, :, None] - xp.arange(length, dtype=np.float32))
    weights *= -(sharpness**2)
    weights += sharpness
    return xp.maximum(weights, 0, out=weights)


def _or_one(divisors: Array) -> Array:
    return divisors + (divisors == 0)

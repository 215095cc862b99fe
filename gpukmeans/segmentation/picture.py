"""From an array, a Pillow image or a path to checked pixels."""

import os
import sys
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.core.arrays import slices, to_host
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files import read_array
from gpukmeans.files.limits import MAX_PIXELS, too_many_pixels
from gpukmeans.inputs.arrays import as_numbers
from gpukmeans.segmentation.stored import StoredImage
from gpukmeans.support.wording import show_shape

RGB = ("red", "green", "blue")

_ARRAY_FILES = (".mat", ".npy", ".npz")
_LARGEST = 1e100
_BLOCK_VALUES = 1 << 20
_NEARLY = 0.99999
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow, MATLAB and OpenCV.


class Picture(NamedTuple):
    pixels: np.ndarray
    """(h, w) for one band, or (h, w, bands)."""
    alpha: np.ndarray | None
    hidden: np.ndarray | None
    """(h, w), true where a pixel is transparent or lacks data. None if none can."""
    nodata: float | None
    """What stands for missing data, in the pixels' dtype."""
    stored: StoredImage

    @property
    def band_names(self) -> tuple[str, ...]:
        if self.pixels.ndim == 2:
            return ("grey",)
        if self.pixels.shape[2] == 3 and self.stored.is_colour:
            return RGB
        return tuple(f"band {number + 1}" for number in range(self.pixels.shape[2]))


def as_picture(image: Any, gray: bool, alpha: bool, variable: str | None) -> Picture:
    name = str(image) if isinstance(image, str | os.PathLike) else "image"
    stored = _read(image, name, gray and alpha, alpha, variable)
    channels = _as_channels(to_host(as_numbers(stored.values, name)), name, stored)
    has_alpha = channels.shape[2] in (2, 4) if stored.has_alpha is None else stored.has_alpha
    bands = channels[..., :-1] if alpha and has_alpha else channels
    opacity = channels[..., -1] if alpha and has_alpha else None
    if opacity is not None and not (opacity > 0).any():
        message = f"Every pixel of {name} is transparent. If its last channel is data, give "
        raise InputError(message, Parameter("alpha", False), ".")

    nodata, masked = _nodata(bands, stored), stored.masked
    if masked is not None and nodata is None:  # Any integer may be data, so alpha marks them.
        opaque = bands.dtype.type(np.iinfo(bands.dtype).max)
        opacity = ~masked * (opaque if opacity is None else opacity)
    reasons = [
        masked,
        None if opacity is None else ~(opacity > 0),
        None if nodata is None else _lacks_data(bands, nodata),
    ]
    masks = [each for each in reasons if each is not None]
    hidden = reduce(np.logical_or, masks) if masks else None
    if hidden is not None and hidden.all():
        raise InputError(f"Every pixel of {name} lacks data in some band. Check its no-data value.")
    _check_finite(bands, hidden, name)

    if gray and bands.shape[2] > 1:
        bands, stored = _luma(bands, name), stored._replace(profile=None)
    pixels = bands[..., 0] if bands.shape[2] == 1 else bands
    return Picture(pixels, opacity, hidden, nodata, stored)


def in_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def in_8_bits(values: np.ndarray) -> np.ndarray | None:
    """Levels for a screen, if they fit. Floats up to 1, and 16-bit colours, are scaled."""
    levels = values.astype(np.float64)
    if values.dtype.kind == "f" and levels.max() <= 1:
        levels *= 255
    elif values.dtype == np.uint16 and values.ndim == 2 and levels.max() > 255:
        levels /= 257
    return np.rint(levels).astype(np.uint8) if levels.min() >= 0 and levels.max() <= 255 else None


def _read(image: Any, name: str, gray: bool, alpha: bool, variable: str | None) -> StoredImage:
    path = Path(image) if isinstance(image, str | os.PathLike) else None
    if path and path.suffix.lower() in _ARRAY_FILES:
        return StoredImage(read_array(path, variable))
    if variable is not None:
        raise InputError(
            Parameter("variable"), f" applies to .mat and .npz files, not to {name}. Leave it out."
        )
    pillow = sys.modules.get("PIL.Image")
    if path or (pillow and isinstance(image, pillow.Image)):
        from gpukmeans.files.tiff import is_tiff
        from gpukmeans.segmentation.decoding import decode
        from gpukmeans.segmentation.rasters import read_raster

        if path and is_tiff(path):
            return read_raster(path, gray, alpha)
        values, profile = decode(path or image, gray)
        return StoredImage(values, profile=profile)
    if np.ma.is_masked(image) and image.ndim in (2, 3):
        return StoredImage(image.data, masked=np.logical_or.reduce(np.atleast_3d(image.mask), 2))
    return StoredImage(image)


def _as_channels(array: np.ndarray, name: str, stored: StoredImage) -> np.ndarray:
    channels = array[..., None] if array.ndim == 2 else array
    is_declared = stored.has_alpha is not None
    if channels.ndim != 3 or not channels.size or (not is_declared and _is_stack(*channels.shape)):
        raise InputError(
            f"{name} is {show_shape(array.shape)}, which is not one image. Give height x width, "
            "or height x width x bands, with the bands last."
        )
    if channels.shape[0] * channels.shape[1] > MAX_PIXELS:
        raise too_many_pixels(name)
    return channels.astype(channels.dtype.newbyteorder("="), copy=False)


def _is_stack(first: int, second: int, last: int) -> bool:
    """Whether an array looks like images or bands along its first axis."""
    return last > 4 and (2 * first <= min(second, last) or first != second == last)


def _nodata(bands: np.ndarray, stored: StoredImage) -> float | None:
    """The declared value, if the dtype can hold it. Floats with gaps otherwise get NaN."""
    declared = stored.nodata
    if bands.dtype.kind != "f":
        limits = np.iinfo(bands.dtype)
        if declared is None or not declared.is_integer():
            return None
        fits = limits.min <= declared <= float(limits.max)  # At 64 bits, the end has rounded up.
        return min(int(declared), limits.max) if fits else None
    if declared is None:
        return np.nan if stored.masked is not None or np.isnan(bands.min()) else None
    # Files round the ends of float32's range to a few digits, or give those of float64.
    most = float(np.finfo(bands.dtype).max)
    is_end = _NEARLY * most < abs(declared) < np.inf
    return float(bands.dtype.type(np.copysign(most, declared) if is_end else declared))


def _lacks_data(bands: np.ndarray, nodata: float) -> np.ndarray:
    """Whether any band of each pixel holds ``nodata`` or NaN."""
    is_float = bands.dtype.kind == "f"
    is_end = is_float and abs(nodata) == float(np.finfo(bands.dtype).max)
    side = -1 if nodata < 0 else 1
    gaps = np.zeros(bands.shape[:2], bool)
    for rows in slices(len(bands), _BLOCK_VALUES // bands[0].size):
        for band in np.moveaxis(bands[rows], 2, 0):  # any(axis=2) is slow on a short axis.
            gaps[rows] |= band * side > _NEARLY * abs(nodata) if is_end else band == nodata
            if is_float:
                gaps[rows] |= np.isnan(band)
    return gaps


def _luma(bands: np.ndarray, name: str) -> np.ndarray:
    if bands.shape[2] != 3:
        message = f"{name} has {bands.shape[2]:,} bands, and only 3 can be turned grey. Leave out "
        raise InputError(message, Parameter("gray"), ".")
    with np.errstate(all="ignore"):  # Hidden pixels may hold anything.
        return in_dtype(bands @ _LUMA, bands.dtype)[..., None]


def _check_finite(bands: np.ndarray, hidden: np.ndarray | None, name: str) -> None:
    if bands.dtype.kind != "f":
        return
    largest = min(_LARGEST, float(np.finfo(bands.dtype).max))
    unusable = (bands > largest) | (bands < -largest)
    if hidden is not None:
        unusable &= ~hidden[..., None]
    if unusable.any():
        row, column, band = np.unravel_index(unusable.argmax(), bands.shape)
        raise InputError(
            f"{name} holds {bands[row, column, band]} at row {row}, column {column} (from 0). "
            f"Pixels must be finite, and under {_LARGEST:g} in size. Replace the value with NaN."
        )

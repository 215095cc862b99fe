"""From an array, a Pillow image or a path to checked pixels."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.core.arrays import to_host
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files import read_array
from gpukmeans.files.limits import MAX_PIXELS, too_many_pixels
from gpukmeans.inputs.arrays import as_numbers
from gpukmeans.support.wording import show_shape

_ARRAY_FILES = (".mat", ".npy", ".npz")
_LARGEST = np.float64(1e100)
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601, as in Pillow, MATLAB and OpenCV.


class Picture(NamedTuple):
    pixels: np.ndarray
    """(h, w) for grey, or (h, w, 3)."""
    alpha: np.ndarray | None
    profile: bytes | None


def as_picture(image: Any, gray: bool, variable: str | None) -> Picture:
    is_path = isinstance(image, str | os.PathLike)
    name, profile = str(image) if is_path else "image", None
    pillow = sys.modules.get("PIL.Image")
    if is_path and Path(image).suffix.lower() in _ARRAY_FILES:
        image = read_array(image, variable)
    elif variable is not None:
        raise InputError(
            Parameter("variable"), f" applies to .mat and .npz files, not to {name}. Leave it out."
        )
    elif is_path or (pillow and isinstance(image, pillow.Image)):
        from gpukmeans.segmentation.decoding import decode

        image, profile = decode(Path(image) if is_path else image, gray)

    bands = _as_bands(to_host(as_numbers(image, name)), name)
    alpha = bands[..., -1] if bands.shape[2] in (2, 4) else None
    if alpha is not None and not (alpha > 0).any():
        raise InputError(f"Every pixel of {name} is transparent. Remove its alpha channel.")
    if bands.shape[2] < 3:
        return Picture(bands[..., 0], alpha, profile)
    colours = bands[..., :3]
    return Picture(in_dtype(colours @ _LUMA, bands.dtype) if gray else colours, alpha, profile)


def in_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def _as_bands(array: np.ndarray, name: str) -> np.ndarray:
    bands = array[..., None] if array.ndim == 2 else array
    if bands.ndim != 3 or bands.shape[2] > 4 or not bands.size:
        raise InputError(
            f"{name} is {show_shape(array.shape)}, which is not one image. Give height x width, "
            "or height x width x channels, with at most 4 channels."
        )
    if bands.shape[0] * bands.shape[1] > MAX_PIXELS:
        raise too_many_pixels(name)
    if bands.dtype.kind == "f" and not (usable := abs(bands) < _LARGEST).all():
        row, column, band = np.unravel_index(usable.argmin(), bands.shape)
        raise InputError(
            f"{name} holds {bands[row, column, band]} at row {row}, column {column} (from 0). "
            f"Pixels must be finite, and under {_LARGEST:g} in size. Replace the value."
        )
    return bands.astype(bands.dtype.newbyteorder("="), copy=False)

"""A folder of images of one size. Subfolders are classes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.folders import list_images
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.images import opened
from gpukmeans.files.limits import check_size, rows_to_take
from gpukmeans.support.wording import count, some

_DEEP_GREYS = {"I;16": "uint16", "I;16B": "uint16", "I": "int32", "F": "float32"}


def open_image_folder(folder: Path, options: Options) -> StoredArray:
    images, others = list_images(folder)
    values = _stack(folder, images[: rows_to_take(options.n_samples, len(images), folder)])
    notes = [f"Skipped {count(len(others), 'other file')}: {some(others, 3)}."] if others else []
    return StoredArray(values, len(images), images, notes)


def _stack(folder: Path, names: list[Path]) -> np.ndarray:
    """(n, h, w) if all are grey, and otherwise (n, h, w, 3). Each is turned upright."""
    dtypes: dict[str, Path] = {}
    colour = False
    for name in names:
        with opened(folder / name) as image:
            dtypes.setdefault(_DEEP_GREYS.get(image.mode, "uint8"), name)
            colour = colour or not _is_grey(image)
            check_size(folder, (len(names), *image.size), 3 if colour else 1)
    if len(dtypes) > 1:
        kinds = " and ".join(f"{name} is {dtype}" for dtype, name in dtypes.items())
        raise InputError(f"The images in {folder} differ in depth: {kinds}. Save them alike.")

    first = _pixels(folder / names[0], colour)
    stack = np.empty((len(names), *first.shape), next(iter(dtypes)))
    for place, name in enumerate(names):
        if (pixels := _pixels(folder / name, colour)).shape != first.shape:
            raise InputError(
                f"{folder / name} is {pixels.shape[1]} x {pixels.shape[0]} pixels, but {names[0]} "
                f"is {first.shape[1]} x {first.shape[0]}. Resize the images to one size."
            )
        stack[place] = pixels
    return stack


def _is_grey(image: Image.Image) -> bool:
    if image.mode == "P":
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return image.mode in ("1", "L", "LA", *_DEEP_GREYS)


def _pixels(path: Path, colour: bool) -> np.ndarray:
    with opened(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode in _DEEP_GREYS:
            return np.asarray(image)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.asarray(image.convert("RGB" if colour else "L"))

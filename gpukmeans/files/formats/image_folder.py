"""A folder of images. Subfolders are classes."""

from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.folders import list_images
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.images import has_frames, opened
from gpukmeans.files.limits import check_size, rows_to_take
from gpukmeans.files.tiff import is_tiff, opened_tiff
from gpukmeans.support.wording import count, show_shape, some

_TIFFS = (".tif", ".tiff")
_SIZE = (64, 64)  # What images of mixed sizes are given.
_AVERAGE = Image.Resampling.BOX
_LARGE = 1 << 16  # From this many values, headers are compared before any image is kept.


def open_image_folder(folder: Path, options: Options) -> StoredArray:
    names, others = list_images(folder)
    paths = [folder / name for name in names[: rows_to_take(options.n_samples, len(names), folder)]]
    notes = [f"Skipped {count(len(others), 'other file')}: {some(others, 3)}."] if others else []
    animated: set[Path] = set()
    first = _pixels(paths[0], animated)
    # A model that was fitted to resized images asks for their number of values.
    width = getattr(options.columns, "width", first.size)
    asked = width / np.prod(_SIZE) if width != first.size else 0
    images = []
    if asked not in (3, first.shape[2]) and (first.size < _LARGE or len({*map(_size, paths)}) == 1):
        check_size(folder, (len(paths), *first.shape), first.itemsize)
        every = (_pixels(path, animated) for path in paths)
        images = [*takewhile(lambda pixels: pixels.shape[:2] == first.shape[:2], every)]
    if len(images) < len(paths):
        images = [_pixels(path, animated, _SIZE) for path in paths]
        notes.append(f"The images were resized to one size, {show_shape(_SIZE)} pixels.")
    if animated:
        notes.append(f"Only the first frame was read of {some(sorted(animated), 3)}.")
    return StoredArray(_stack(images, paths, 3 if asked == 3 else 1), len(names), names, notes)


def _stack(images: list[np.ndarray], paths: list[Path], n_bands: int) -> np.ndarray:
    """(n, h, w) if all are grey, and otherwise (n, h, w, bands). ``images`` is emptied."""
    kinds = {(a.dtype.type, a.shape[2]): path for a, path in zip(images, paths, strict=True)}
    depths = {a.dtype.type for a in images if a.dtype.kind != "f" or not np.isnan(a).any()}
    if len(depths) > 1 or len({3 if n == 1 else n for _, n in kinds}) > 1:
        found = (f"{at} has {count(n, 'band')} of {np.dtype(t)}" for (t, n), at in kinds.items())
        raise InputError(f"The images differ in depth: {some(found, 3)}. Save them alike.")
    shape = len(images), *images[0].shape[:2], max(n_bands, *(n for _, n in kinds))
    dtype = np.result_type(*(each for each, _ in kinds))  # Those with gaps have become floats.
    check_size(paths[0].parent, shape, dtype.itemsize)
    stack = np.empty(shape, dtype)
    for row in stack[::-1]:
        row[:] = images.pop()
    return stack[..., 0] if shape[3] == 1 else stack


def _size(path: Path) -> tuple[int, int]:
    """The width and height once upright, from the header alone."""
    if path.suffix.lower() in _TIFFS and is_tiff(path):
        with opened_tiff(path) as tiff:
            return tiff.page.imagewidth, tiff.page.imagelength
    with opened(path) as image:
        is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size[::-1] if is_turned else image.size


def _pixels(path: Path, animated: set[Path], size: tuple[int, int] | None = None) -> np.ndarray:
    """(h, w, bands), upright, and on white. A raster has NaN where it has no data."""
    if path.suffix.lower() in _TIFFS and is_tiff(path):
        with opened_tiff(path) as tiff:
            animated.update([path] if tiff.has_more() else [])
            if not tiff.is_picture() or (tiff.nodata is not None and tiff.page.colormap is None):
                bands = tiff.bands()
                if tiff.nodata is not None and (gaps := bands == tiff.nodata).any():
                    return _resized(np.where(gaps, np.float32("nan"), bands), size)
                if not tiff.is_picture():
                    return _resized(bands, size)
    with opened(path) as image:
        animated.update([path] if has_frames(image) else [])
        image.draft(None, size)  # A JPEG is decoded at the scale that is needed.
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return _resized(np.asarray(image)[..., None], size)
        mode = "L" if _is_grey(image) else "RGB"
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image if image.mode == mode else image.convert(mode)
        return np.atleast_3d(np.asarray(image.resize(size, _AVERAGE) if size else image))


def _resized(bands: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    if size is None:
        return bands
    planes = (Image.fromarray(band.astype(np.float32)) for band in np.moveaxis(bands, 2, 0))
    return np.dstack([np.asarray(plane.resize(size, _AVERAGE)) for plane in planes])


def _is_grey(image: Image.Image) -> bool:
    if image.mode == "P":
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return image.mode in ("1", "L", "LA")

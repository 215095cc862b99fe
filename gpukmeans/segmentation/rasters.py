"""TIFF files as rasters: their bands, the pixels without data, and their place on the map."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from gpukmeans.errors import ClusteringWarning, Message, Parameter
from gpukmeans.files.images import opened
from gpukmeans.files.tiff import Tiff, opened_tiff
from gpukmeans.segmentation.decoding import note_frames, pixels_and_profile, profile_for
from gpukmeans.segmentation.stored import StoredImage, Tag

# GeoTIFF's pixel scale, tie points, transformation, keys and their values, and a sensor model.
_GEOTAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)


def read_raster(path: Path, gray: bool, alpha: bool) -> StoredImage:
    with opened_tiff(path) as tiff:
        tiff.stacks = _first_frame(tiff)
        stored = _picture(tiff, gray) if tiff.is_picture() else _bands(tiff)
        tags = tiff.page.tags
        geotags = tuple(_portable(tags[code]) for code in _GEOTAGS if code in tags)
        for each in tiff.file.series[1:]:
            if each.keyframe.is_mask and each.shape == stored.values.shape[:2]:
                stored = stored._replace(masked=each.asarray() == 0)

    if tiff.has_more():
        note_frames(path)
    if sum(each.size for each in tiff.stacks) > tiff.page.size:
        _note(f"The pages of {path} were read as {stored.values.shape[2]:,} bands of one image.")
    if geotags and (tags.valueof("Orientation") or 1) != 1:
        _note(f"{path} was turned upright, so its georeferencing is not kept.")
        geotags = ()
    # GDAL declares the last of four 8-bit bands to be alpha, unless it is told otherwise.
    if alpha and geotags and tiff.has_alpha and _is_graded(stored.values[..., -1]):
        declared = f"The last band of {path} is declared as transparency. If it is data, give "
        _note(declared, Parameter("alpha", False), ".")
    return stored._replace(geotags=geotags)


def _portable(tag: Any) -> Tag:
    """``astuple`` packs numbers in this file's byte order, which the output may not share."""
    code, dtype, count, packed, once = tag.astuple()
    return code, dtype, count, packed if isinstance(tag.value, str) else tag.value, once


def _first_frame(tiff: Tiff) -> list[Any]:
    """Grey pages are bands, except along an axis that is declared as time or depth."""
    page, series = tiff.page, tiff.stacks[0]
    if page.photometric != PHOTOMETRIC.MINISBLACK or page.ndim > 2 or page.bitspersample == 1:
        return [page]
    if not {"T", "Z"} & set(series.axes):
        return tiff.stacks
    if math.prod(series.shape[:-2]) != len(series):  # The other pages have no headers.
        return [page]
    places = np.arange(len(series)).reshape(series.shape[:-2])
    places = places[tuple(0 if axis in "TZ" else slice(None) for axis in series.axes[:-2])]
    return [series[place].aspage() for place in places.ravel().tolist()]


def _picture(tiff: Tiff, gray: bool) -> StoredImage:
    nodata, photometric = tiff.nodata, tiff.page.photometric
    with opened(tiff.path) as image:
        if nodata is not None and image.mode == "P" and 0 <= nodata < 256:
            image.load()
            image.info["transparency"] = int(nodata)
        if photometric not in (PHOTOMETRIC.MINISBLACK, *_COLOURS):
            nodata = None  # It does not describe the values once they are converted.
        values, profile = pixels_and_profile(image, gray and nodata is None)
    return StoredImage(values, profile=profile, nodata=nodata)


def _bands(tiff: Tiff) -> StoredImage:
    values, page = tiff.bands(), tiff.page
    is_colour = page.photometric in _COLOURS
    profile = profile_for(b"RGB " if is_colour else b"GRAY", page.iccprofile)
    return StoredImage(values, tiff.has_alpha, is_colour, profile, tiff.nodata)


def _is_graded(alpha: np.ndarray) -> bool:
    return bool(((alpha > 0) & (alpha < alpha.max())).any())


def _note(*parts: str | Parameter) -> None:
    warnings.warn(Message(*parts), ClusteringWarning, stacklevel=2)

"""The bands of a TIFF in any layout. Pillow would drop or misread all but an ordinary picture's."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from threading import get_ident
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR

from gpukmeans.errors import InputError
from gpukmeans.files.images import opened
from gpukmeans.files.limits import MAX_PIXELS, check_size, too_many_pixels
from gpukmeans.files.sniff import blaming, damaged, first_bytes

_BUILT_IN = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_IN_PILLOW = (*range(1, 9), COMPRESSION.DEFLATE, COMPRESSION.PACKBITS)  # The classic codecs.
# A stale description of the series, or a broken tag of text or camera data, loses no pixels.
_HARMLESS = re.compile(r" series |TiffTag (27[012]|30[56]|315|700|33723|34377|34665|6\d{4}) ")


def is_tiff(path: Path) -> bool:
    return first_bytes(path).startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


class Tiff:
    """The first image of an open file. Its ``stacks`` are tifffile's series or pages."""

    def __init__(self, path: Path, file: Any) -> None:
        first, self.path, self.file = file.series[0], path, file
        self.page = first.keyframe
        # Pages that tifffile wrote one at a time are a series each.
        alike = [each for each in file.series if (each.kind, each.shape) == ("shaped", first.shape)]
        self.stacks = alike or [first]
        self.has_alpha = self.page.extrasamples[-1:] > (EXTRASAMPLE.UNSPECIFIED,)
        nodata = self.page.tags.valueof("GDAL_NODATA")
        self.nodata = float(nodata.replace(",", ".")) if nodata else None

    def has_more(self) -> bool:
        """Whether the file holds other images than these, their masks and their overviews."""
        whole = (s for s in self.file.series if not (s.keyframe.is_reduced or s.keyframe.is_mask))
        return sum(each.size for each in whole) > sum(each.size for each in self.stacks)

    def is_picture(self) -> bool:
        """Whether it is for Pillow: 8-bit grey or colour, or else inks that need converting."""
        has_inks = self.page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        is_shallow = self.page.dtype in (bool, np.uint8)
        is_indexed = is_shallow and self.page.photometric == PHOTOMETRIC.PALETTE
        return has_inks or is_indexed or (is_shallow and self._fits_pillow())

    def bands(self) -> np.ndarray:
        """Of shape (h, w, bands) and upright, with the bands of one page after another."""
        page, first = self.page, self.stacks[0]
        check_size(self.path, (len(self.stacks) * first.size,), page.dtype.itemsize)
        is_built_in = page.compression in _BUILT_IN and page.predictor != PREDICTOR.FLOATINGPOINT
        if not (is_built_in and page.bitspersample % 8 == 0) and not find_spec("imagecodecs"):
            dtypes = ("u1", "u2", "i2", "i4", "f4") if page.ndim == 2 else ("u1",)
            if not (page.dtype in dtypes and self._fits_pillow()):
                raise InputError(f'Unpacking {self.path} needs: pip install "gpukmeans[tiff]"')
            with opened(self.path) as image:
                return np.atleast_3d(np.asarray(image).astype(page.dtype, copy=False))
        if self.nodata and page.dtype.kind == "f":
            page.nodata = self.nodata  # For absent tiles. tifffile takes float32's ends for 0.
        axes = first.axes
        if axes == "QYX" and first.shape[2] < min(*first.shape[:2], 32):
            axes = "YXS"  # tifffile saves an array of h x w x 6 as h narrow pages.
        places = axes.index("Y"), axes.index("X")
        parts = [np.moveaxis(each.asarray(), places, (0, 1)) for each in self.stacks]
        bands = np.dstack(parts) if parts[1:] else parts[0]
        turn = page.tags.valueof("Orientation") or 1
        bands = bands[:: -1 if turn in (3, 4, 6, 7) else 1, :: -1 if turn in (2, 3, 7, 8) else 1]
        return bands.reshape(*bands.shape[:2], -1).swapaxes(0, int(turn > 4))

    def _fits_pillow(self) -> bool:
        page = self.page
        n_colours = 3 if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1
        n_values = page.imagelength * page.imagewidth * (n_colours + self.has_alpha)
        is_whole = sum(each.size for each in self.stacks) == n_values
        is_packed_simply = page.compression in _IN_PILLOW and all(page.databytecounts)
        # Pillow stretches or inverts these levels, so none would match the no-data value.
        is_changed = page.bitspersample < 8 or page.photometric == PHOTOMETRIC.MINISWHITE
        return is_whole and is_packed_simply and not (is_changed and self.nodata is not None)


def _is_whole(page: Any) -> bool:
    if page is None or len(page.dataoffsets) < math.prod(page.keyframe.chunked):
        return False
    return max(page.databytecounts) <= page.parent.filehandle.size


@contextmanager
def opened_tiff(path: Path) -> Iterator[Tiff]:
    def intercept(record: logging.LogRecord) -> bool:
        """tifffile logs a lost page or tag as an error, and carries on without it."""
        is_error = record.thread == reader and record.levelno >= logging.ERROR
        if is_error and not _HARMLESS.search(record.getMessage()):
            errors.append(record)
        return record.thread != reader

    reader, errors = get_ident(), list[logging.LogRecord]()
    tifffile.logger().addFilter(intercept)
    try:
        with blaming(path, "its pixels cannot be read"), tifffile.TiffFile(path) as file:
            tiff = Tiff(path, file)
            if tiff.page.imagewidth * tiff.page.imagelength > MAX_PIXELS:
                raise too_many_pixels(path)
            if not all(map(_is_whole, file.series[0])) or errors:
                raise damaged(path, "a page, a tile or a tag is missing")
            yield tiff
    finally:
        tifffile.logger().removeFilter(intercept)

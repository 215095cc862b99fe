"""An image as its source holds it, with what the source declares."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Tag: TypeAlias = tuple[Any, ...]
"""A TIFF tag, as tifffile takes it in ``extratags``."""


class StoredImage(NamedTuple):
    """What a reader gives, before any of it is checked.

    Attributes:
        values: (h, w) or (h, w, channels).
        has_alpha: whether the last channel is alpha. If undeclared, the last of 2 or 4 is.
        is_colour: whether three bands would be red, green and blue.
        profile: the ICC profile.
        nodata: the value that a band holds where it has no data.
        geotags: the tags that place the pixels on the map.
        masked: (h, w), true for pixels that have no data, whatever they hold.
    """

    values: Any
    has_alpha: bool | None = None
    is_colour: bool = True
    profile: bytes | None = None
    nodata: float | None = None
    geotags: tuple[Tag, ...] = ()
    masked: np.ndarray | None = None

"""Pictures that Pillow reads, as upright arrays. Of their metadata, only the profile is kept."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gpukmeans.errors import ClusteringWarning
from gpukmeans.files.images import has_frames, opened

_SPACE = slice(16, 20)  # Where an ICC profile names its colour space.


def decode(source: Path | Image.Image, gray: bool) -> tuple[np.ndarray, bytes | None]:
    """The pixels, with any alpha last, and the profile that describes them."""
    with opened(source) as image:
        if isinstance(source, Path) and has_frames(image):
            note_frames(source)
        return pixels_and_profile(image, gray)


def note_frames(path: Path) -> None:
    message = f"{path} holds several frames. Only the first was segmented."
    warnings.warn(message, ClusteringWarning, stacklevel=2)


def profile_for(space: bytes, profile: bytes | None) -> bytes | None:
    return profile if profile and profile[_SPACE] == space else None


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        stored = ImageCms.getOpenProfile(io.BytesIO(profile))
        converted = ImageCms.profileToProfile(
            image, stored, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        message = "The image's colour profile is damaged, so it was ignored."
        warnings.warn(message, ClusteringWarning, stacklevel=2)
        converted = None
    return converted or image.convert("RGB")


def pixels_and_profile(stored: Image.Image, gray: bool) -> tuple[np.ndarray, bytes | None]:
    image = ImageOps.exif_transpose(stored)
    is_grey = Image.getmodebase(image.mode) == "L" and image.mode != "PA"
    space = b"GRAY" if is_grey else b"CMYK" if image.mode == "CMYK" else b"RGB "
    profile = profile_for(space, image.info.get("icc_profile"))

    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        if (hidden := image.info.get("transparency")) is not None:
            levels = np.dstack([levels, np.where(levels == hidden, 0, 65_535).astype(levels.dtype)])
        return levels, profile

    mode, alpha = "L" if is_grey else "RGB", None
    if image.has_transparency_data:
        image = image.convert(f"{mode}A")
        alpha = image.getchannel("A")
    if profile and (space == b"CMYK" or (gray and not is_grey)):
        image, profile = in_srgb(image, profile), None
    mode = "L" if gray else mode
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return pixels if alpha is None else np.dstack([pixels, np.asarray(alpha)]), profile

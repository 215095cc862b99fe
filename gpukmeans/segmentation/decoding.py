"""Image files and Pillow images as upright arrays. Of their metadata, only the profile is kept."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from gpukmeans.errors import ClusteringWarning, InputError
from gpukmeans.files.sniff import damaged, first_bytes, wrong_format
from gpukmeans.segmentation.picture import MAX_PIXELS, too_many_pixels

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_CURE = "Give a PNG, JPEG, TIFF, WebP, GIF, BMP or PPM image, or a .mat, .npy or .npz file."
_SPACE = slice(16, 20)  # Where an ICC profile names its colour space.


def decode(source: Path | Image.Image, name: str, gray: bool) -> tuple[np.ndarray, bytes | None]:
    """The pixels, with any alpha last, and the profile that describes them."""
    head = first_bytes(source) if isinstance(source, Path) else b""
    try:
        with warnings.catch_warnings():
            # Our own limit applies, and flaws in metadata do not touch the pixels.
            warnings.filterwarnings("ignore", module="PIL")
            if not isinstance(source, Path):
                return _decode(source, name, gray)
            with Image.open(source, formats=_FORMATS) as image:
                if image.format != "MPO" and getattr(image, "is_animated", False):
                    message = f"{name} holds several frames. Only the first was segmented."
                    warnings.warn(message, ClusteringWarning, stacklevel=4)
                return _decode(image, name, gray)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels(name) from None
    except Image.UnidentifiedImageError:
        raise wrong_format(Path(name), head, "an image that can be read", _CURE) from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise damaged(Path(name), "its pixels cannot be read") from None


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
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


def _decode(stored: Image.Image, name: str, gray: bool) -> tuple[np.ndarray, bytes | None]:
    if stored.width * stored.height > MAX_PIXELS:
        raise too_many_pixels(name)
    image = ImageOps.exif_transpose(stored)
    is_grey = Image.getmodebase(image.mode) == "L" and image.mode != "PA"
    space = b"GRAY" if is_grey else b"CMYK" if image.mode == "CMYK" else b"RGB "
    profile = image.info.get("icc_profile")
    profile = profile if profile and profile[_SPACE] == space else None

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

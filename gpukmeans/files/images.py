"""Opening one image, with a message for each way in which that can fail."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from PIL import Image

from gpukmeans.errors import InputError
from gpukmeans.files.limits import MAX_PIXELS, too_many_pixels
from gpukmeans.files.sniff import damaged, first_bytes, wrong_format

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_CURE = "Save it as PNG, JPEG, TIFF, WebP, GIF, BMP or PPM."


def has_frames(image: Image.Image) -> bool:
    """The further pictures that a camera puts in a JPEG are previews."""
    return image.format != "MPO" and getattr(image, "is_animated", False)


@contextmanager
def opened(source: Path | Image.Image) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so use the pixels inside the block. A caller's image stays open."""
    name = source if isinstance(source, Path) else Path("image")
    Image.preinit()  # The first five formats. Otherwise Pillow imports all that it has.
    try:
        with warnings.catch_warnings():
            # Our own limit applies, and flaws in metadata do not touch the pixels.
            warnings.filterwarnings("ignore", module="PIL")
            with (
                Image.open(source, formats=_FORMATS)
                if isinstance(source, Path)
                else nullcontext(source)
            ) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise too_many_pixels(name)
                yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels(name) from None
    except Image.UnidentifiedImageError:
        raise wrong_format(name, first_bytes(name), "an image that can be read", _CURE) from None
    except (OSError, SyntaxError, ValueError, EOFError):
        raise damaged(name, "its pixels cannot be read") from None

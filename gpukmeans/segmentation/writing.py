"""Writers for ``files.write_together``. Only the profile and georeferencing carry over."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpukmeans.errors import ClusteringWarning, InputError
from gpukmeans.files import centers_writer, check_table_name
from gpukmeans.segmentation.distinct import distinct
from gpukmeans.segmentation.fitting import Segmentation
from gpukmeans.segmentation.picture import RGB, in_8_bits
from gpukmeans.support.atomic import StrPath, Writer

if TYPE_CHECKING:
    from PIL import Image


class _Format(NamedTuple):
    name: str
    holds: tuple[str, ...]
    options: dict[str, Any]
    longest_side: int = 1 << 31


_TIFF = _Format(
    "TIFF", ("index", "alpha", "profile", "uint16", "any grey"), {"compression": "tiff_lzw"}
)
_JPEG = _Format("JPEG", ("profile",), {"quality": 95, "subsampling": 0}, 65_500)
_FORMATS = {
    ".png": _Format("PNG", ("index", "alpha", "profile", "uint16"), {}),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": _Format("WEBP", ("alpha", "profile"), {"lossless": True}, 16_383),
    ".gif": _Format("GIF", ("index",), {}, 65_535),
    ".bmp": _Format("BMP", ("index",), {}),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
}
_INDEXED_COLOURS = 256
_GDAL_NODATA = 42113


def check_image_name(path: StrPath) -> None:
    if _suffix(path) not in (*_FORMATS, ".npy"):
        raise InputError(f"Cannot write {path}. End the name in {', '.join(_FORMATS)} or .npy.")


def check_label_map_name(path: StrPath) -> None:
    if _suffix(path) not in (".npy", ".csv", ".tif", ".tiff", ".png"):
        raise InputError(f"Cannot write {path}. End the name in .npy, .csv, .png or .tif.")


def image_writer(path: StrPath, result: Segmentation) -> Writer:
    """The painted image, in the format of the path's suffix, and indexed where that allows."""
    check_image_name(path)
    if _suffix(path) == ".npy":
        return lambda file: np.save(file, result.image)
    kind, n_bands = _FORMATS[_suffix(path)], len(result.bands)
    if kind is _TIFF and _is_raster(result):
        return _raster_writer(result.image, result, result.nodata, result.bands, result.profile)
    if n_bands not in (1, 3):
        raise _cannot_hold(path, f"{n_bands:,} bands", ".tif or .npy")
    if max(result.labels.shape) > kind.longest_side:
        raise _cannot_hold(path, f"a side of over {kind.longest_side:,} pixels", ".png")
    image, options = _encode(path, result, kind)
    if kind is _JPEG:
        warnings.warn(
            f"JPEG blurs colours, so {path} holds more than {len(result.palette)}. "
            "A .png file keeps them exact.",
            ClusteringWarning,
            stacklevel=2,
        )
    return lambda file: image.save(file, kind.name, **kind.options, **options)


def label_map_writer(path: StrPath, result: Segmentation) -> Writer:
    """Each pixel's segment. A PNG cannot hold -1, so it has k for a pixel that is left out."""
    check_label_map_name(path)
    labels, k = result.labels, len(result.palette)
    if _suffix(path) == ".npy":
        return lambda file: np.save(file, labels)
    if _suffix(path) == ".csv":
        return lambda file: np.savetxt(file, labels, "%d", ",")
    if _suffix(path) != ".png":
        return _raster_writer(labels, result, -1)
    from PIL import Image

    if k >= 1 << 16:
        raise _cannot_hold(path, f"{k:,} labels", ".npy")
    labels = np.where(labels < 0, k, labels).astype(np.min_scalar_type(k))
    return lambda file: Image.fromarray(labels).save(file, "PNG")


def palette_writer(path: StrPath, result: Segmentation) -> Writer:
    """Row i is the value of segment i, as CSV or .npy. A CSV of colours ends in their hex codes."""
    if _suffix(path) != ".npy" and (codes := result.hex_codes):
        check_table_name(path)
        rows = [(*RGB, "hex"), *zip(*result.palette.T.tolist(), codes, strict=True)]
        return lambda file: np.savetxt(file, np.array(rows, object), "%s", ",")
    return centers_writer(path, result.palette.reshape(-1, len(result.bands)), result.bands)


def _is_raster(result: Segmentation) -> bool:
    """Whether a TIFF must hold more than Pillow writes."""
    is_deep_colour = result.bands == RGB and result.palette.dtype == np.uint16
    with np.errstate(over="ignore"):  # Pillow's deepest grey is float32.
        n_kept = len(np.unique(result.palette.astype(np.float32)))
    is_too_fine = result.palette.ndim == 1 and n_kept < len(result.palette)
    is_picture = result.bands in (("grey",), RGB) and not (is_deep_colour or is_too_fine)
    return not is_picture or bool(result.geotags) or result.nodata is not None


def _raster_writer(
    values: np.ndarray,
    result: Segmentation,
    nodata: float | None,
    bands: tuple[str, ...] = ("grey",),
    profile: bytes | None = None,
) -> Writer:
    """The values in their own dtype, at the input's place on the map."""
    import tifffile

    extras = ["unspecified"] * (0 if bands == RGB else len(bands) - 1)
    if np.atleast_3d(values).shape[2] > len(bands):
        extras.append("unassalpha")
    declared = [] if nodata is None else [(_GDAL_NODATA, "s", 0, repr(nodata), True)]
    return lambda file: tifffile.imwrite(
        file,
        values,
        photometric="rgb" if bands == RGB else "minisblack",
        planarconfig="contig" if values.ndim == 3 else None,
        extrasamples=extras or None,
        compression="zlib",
        compressionargs={"level": 1},
        iccprofile=profile,
        extratags=[*result.geotags, *declared],
        bigtiff=values.nbytes > 1 << 31,
        metadata=None,
        software=False,
    )


def _encode(
    path: StrPath, result: Segmentation, kind: _Format
) -> tuple[Image.Image, dict[str, Any]]:
    from PIL import Image

    from gpukmeans.segmentation.decoding import in_srgb

    palette, alpha, profile = _storable(result.palette, kind), _opacity(result), result.profile
    if palette is None:
        raise _too_shallow(path, result, alpha)
    if profile and "profile" not in kind.holds:
        palette, profile = np.asarray(in_srgb(Image.fromarray(palette[None]), profile))[0], None
    options: dict[str, Any] = {"icc_profile": profile} if profile else {}
    labels = np.maximum(result.labels, 0)

    if palette.dtype != np.uint8:
        levels = palette[labels]
        if alpha is not None:
            if not _holds_deep_alpha(kind, alpha):
                in_png = palette.dtype == np.uint16 and _holds_deep_alpha(_FORMATS[".png"], alpha)
                cure = ".png" if in_png else ".npy"
                raise _cannot_hold(path, "this transparency at this depth", cure)
            options["transparency"] = int(np.setdiff1d(np.arange(len(palette) + 1), palette)[0])
            levels[alpha == 0] = options["transparency"]
        return Image.fromarray(levels), options

    # An index is a table of RGB, which a grey profile does not describe.
    if "index" in kind.holds and not (profile and palette.ndim == 1):
        if (indexed := _indexed(labels, palette, alpha, kind)) is not None:
            return indexed, options
        if kind.name == "GIF":
            raise _cannot_hold(path, "over 256 colours, or partial transparency", ".png")
    if alpha is not None and "alpha" not in kind.holds:
        raise _cannot_hold(path, "transparency", ".png")
    pixels = palette.take(labels, axis=0)
    return Image.fromarray(pixels if alpha is None else np.dstack([pixels, alpha])), options


def _indexed(
    labels: np.ndarray, palette: np.ndarray, alpha: np.ndarray | None, kind: _Format
) -> Image.Image | None:
    from PIL import Image

    if len(palette) > _INDEXED_COLOURS:
        return None
    places = labels.astype(np.uint8)
    entries = np.broadcast_to(palette.reshape(len(palette), -1), (len(palette), 3))
    if alpha is not None:
        if kind.name != "PNG" and not (kind.name == "GIF" and np.isin(alpha, (0, 255)).all()):
            return None
        pairs = distinct(np.stack([places.ravel(), alpha.ravel()], axis=1))
        places = pairs.places.astype(np.uint8).reshape(labels.shape)
        entries = np.column_stack([entries[pairs.values[:, 0]], pairs.values[:, 1]])
        if len(entries) > _INDEXED_COLOURS:
            return None
    image = Image.fromarray(places)
    image.putpalette(entries[:, :3].tobytes())
    if alpha is not None:
        opacities = entries[:, 3]
        hidden = opacities.tobytes() if kind.name == "PNG" else int(opacities.argmin())
        image.info["transparency"] = hidden
    return image


def _storable(palette: np.ndarray, kind: _Format) -> np.ndarray | None:
    """The palette in a dtype that the format holds. Floats from 0 to 1 run from black to white."""
    is_grey = palette.ndim == 1
    if palette.dtype == np.uint8:
        return palette
    if is_grey and palette.dtype == np.uint16 and "uint16" in kind.holds:
        return palette
    if is_grey and "any grey" in kind.holds:
        return palette.astype(np.int32 if np.can_cast(palette.dtype, np.int32) else np.float32)
    rounded = in_8_bits(palette)
    if rounded is None and is_grey and "uint16" in kind.holds:
        fits = palette.min() >= 0 and float(palette.max()) <= 65_535
        rounded = np.rint(palette).astype(np.uint16) if fits else None
    if rounded is None or len(np.unique(rounded, axis=0)) < len(np.unique(palette, axis=0)):
        return None
    return rounded


def _too_shallow(path: StrPath, result: Segmentation, alpha: np.ndarray | None) -> InputError:
    palette = result.palette
    bits = 16 if palette.ndim == 1 and "uint16" in _FORMATS[_suffix(path)].holds else 8
    suffixes = [
        suffix
        for suffix in (".png", ".tif")
        if (suffix == ".tif" and _is_raster(result))
        or (
            _storable(palette, _FORMATS[suffix]) is not None
            and (alpha is None or _holds_deep_alpha(_FORMATS[suffix], alpha))
        )
    ]
    return InputError(
        f"{path} would have {bits} bits a channel, which cannot hold these {len(palette):,} values "
        f"from {palette.min():g} to {palette.max():g}. "
        f"End the name in {' or '.join(suffixes or ['.npy'])}."
    )


def _holds_deep_alpha(kind: _Format, alpha: np.ndarray) -> bool:
    """Beyond 8 bits, all that can be written is PNG's one transparent level."""
    return kind.name == "PNG" and bool(np.isin(alpha, (0, 255)).all())


def _opacity(result: Segmentation) -> np.ndarray | None:
    """The alpha channel in 8 bits, unless every pixel is opaque. One without data is not."""
    has_alpha = np.atleast_3d(result.image).shape[2] > len(result.bands)
    alpha = np.where(result.labels < 0, 0, result.image[..., -1] if has_alpha else np.uint8(255))
    if alpha.dtype != np.uint8:
        most = float(alpha.max())
        opaque = 1 if most <= 1 else 255 if most <= 255 else max(most, 65_535)
        alpha = np.rint(alpha * (255 / opaque)).astype(np.uint8)
    return None if alpha.min() == 255 else alpha


def _cannot_hold(path: StrPath, what: str, suffix: str) -> InputError:
    return InputError(f"{path} cannot hold {what}. End the name in {suffix}.")


def _suffix(path: StrPath) -> str:
    return Path(path).suffix.lower()

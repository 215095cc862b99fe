"""What a folder holds: a Zarr store, the parts of a Parquet table, .npy files or images."""

import re
from pathlib import Path

from gpukmeans.errors import InputError

_ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
PARQUET, NPY = {".parquet", ".parq", ".pq"}, {".npy"}
_IMAGE_SUFFIXES = {
    ".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"
}  # fmt: skip
# Spark and Dask keep their own records under names that start like this.
_NOT_PARTS = ("_", ".")


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _ZARR_METADATA)


def is_parquet_parts(folder: Path) -> bool:
    chosen, others = parts(folder, PARQUET)
    return len(chosen) > len(others)


def is_shards(folder: Path) -> bool:
    chosen, others = parts(folder, NPY)
    return len(chosen) > sum(name.suffix.lower() in _IMAGE_SUFFIXES for name in others)


def parts(folder: Path, suffixes: set[str]) -> tuple[list[Path], list[Path]]:
    """The relative paths of the parts of one data set, in order, and those of the other files."""
    return _by_suffix(folder, suffixes, hidden=_NOT_PARTS)


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The relative paths of the images, and those of the other files."""
    images, others = _by_suffix(folder, _IMAGE_SUFFIXES, hidden=(".",))
    if not images:
        raise InputError(f"{folder} is a folder with no images. Name a file inside it.")
    return images, others


def image_files(folder: Path) -> list[Path]:
    return [folder / name for name in list_images(folder)[0]]


def all_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def _by_suffix(
    folder: Path, suffixes: set[str], hidden: tuple[str, ...]
) -> tuple[list[Path], list[Path]]:
    """The relative paths that have one of the suffixes, in natural order, and the others."""
    names = (path.relative_to(folder) for path in all_files(folder))
    shown = [name for name in names if not any(part.startswith(hidden) for part in name.parts)]
    chosen = sorted((name for name in shown if name.suffix.lower() in suffixes), key=_natural_order)
    return chosen, [name for name in shown if name.suffix.lower() not in suffixes]


def _natural_order(path: Path) -> list[str | int]:
    """A key that puts 2.png before 10.png."""
    parts = re.split(r"(\d+)", path.as_posix())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]

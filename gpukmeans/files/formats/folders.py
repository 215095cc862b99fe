"""What a folder holds: a Zarr store, the parts of a Parquet table, .npy files or images."""

import os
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
    chosen, others = _by_suffix(folder, PARQUET, _NOT_PARTS)
    return len(chosen) > len(others)


def is_shards(folder: Path) -> bool:
    chosen, others = _by_suffix(folder, NPY, _NOT_PARTS)
    return len(chosen) > sum(name.lower().endswith((*_IMAGE_SUFFIXES,)) for name in others)


def parts(folder: Path, suffixes: set[str]) -> tuple[list[Path], list[Path]]:
    """The relative paths of the parts of one data set, in order, and those of the other files."""
    chosen, others = _by_suffix(folder, suffixes, _NOT_PARTS)
    return [*map(Path, chosen)], [*map(Path, others)]


def list_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The relative paths of the images, and those of the other files."""
    images, others = _by_suffix(folder, _IMAGE_SUFFIXES, hidden=(".",))
    if not images:
        raise InputError(f"{folder} is a folder with no images. Name a file inside it.")
    return [*map(Path, images)], [*map(Path, others)]


def image_files(folder: Path) -> list[Path]:
    return [folder / name for name in list_images(folder)[0]]


def all_files(folder: Path) -> list[Path]:
    return [folder / name for name in _file_names(folder)]


def _file_names(folder: Path) -> list[str]:
    """Relative, and as text: pathlib takes longer to list small images than Pillow to read them."""
    names = []
    for parent, _, files in os.walk(folder):
        inside = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        names += [inside + name for name in files if os.path.isfile(f"{parent}/{name}")]  # noqa: PTH113
    return sorted(names)


def _by_suffix(
    folder: Path, suffixes: set[str], hidden: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """The relative paths that have one of the suffixes, in natural order, and the others."""
    starts, ends = [f"/{start}" for start in hidden], tuple(suffixes)
    shown = [name for name in _file_names(folder) if not any(s in f"/{name}" for s in starts)]
    chosen = sorted((name for name in shown if name.lower().endswith(ends)), key=_natural_order)
    return chosen, [name for name in shown if not name.lower().endswith(ends)]


def _natural_order(name: str) -> list[str | int]:
    """A key that puts 2.png before 10.png."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]

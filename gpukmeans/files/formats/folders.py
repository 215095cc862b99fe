"""What a folder holds: a Zarr store, the parts of a Parquet table, .npy files or images."""

import os
import re
from pathlib import Path

from gpukmeans.errors import InputError

_ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
PARQUET, NPY = (".parquet", ".parq", ".pq"), (".npy",)
_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Spark and Dask keep their own records under names that start like this.
_NOT_PARTS = ("/_", "/.")


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _ZARR_METADATA)


def is_parquet_parts(folder: Path) -> bool:
    chosen, others = parts(folder, PARQUET)
    return len(chosen) > len(others)


def is_shards(folder: Path) -> bool:
    chosen, others = parts(folder, NPY)
    return len(chosen) > sum(name.lower().endswith(_IMAGES) for name in others)


def parts(
    folder: Path, suffixes: tuple[str, ...], hidden: tuple[str, ...] = _NOT_PARTS
) -> tuple[list[str], list[str]]:
    """The relative paths that have one of the suffixes, in natural order, and the others."""
    shown = [name for name in _file_names(folder) if not any(s in f"/{name}" for s in hidden)]
    chosen = sorted((name for name in shown if name.lower().endswith(suffixes)), key=_natural_order)
    return chosen, [name for name in shown if not name.lower().endswith(suffixes)]


def list_images(folder: Path) -> tuple[list[Path], list[str]]:
    """The relative paths of the images, and those of the other files."""
    images, others = parts(folder, _IMAGES, hidden=("/.",))
    if not images:
        raise InputError(f"{folder} is a folder with no images. Name a file inside it.")
    return [*map(Path, images)], others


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


def _natural_order(name: str) -> list[str | int]:
    """A key that puts 2.png before 10.png."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", name))]

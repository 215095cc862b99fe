"""Which inputs Dask's workers can read for themselves. Finding out needs no Dask."""

import re
from pathlib import Path

_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


def folder_kind(folder: Path) -> str:
    """One of "zarr", "parts" of a Parquet table, or else a "folder" of images."""
    if any((folder / mark).is_file() for mark in _ZARR_MARKS):
        return "zarr"
    files = _visible_files(folder)
    return "parts" if 2 * sum(map(_is_part, files)) > len(files) else "folder"


def parquet_parts(folder: Path) -> list[Path]:
    """In the order of their numbers, so that part.2 comes before part.10."""

    def order(path: Path) -> list[str | int]:
        words = re.split(r"(\d+)", path.as_posix())
        return [int(word) if word.isdecimal() else word for word in words]

    return sorted(filter(_is_part, _visible_files(folder)), key=order)


def _visible_files(folder: Path) -> list[Path]:
    # Spark and Dask keep their own records under names that start with "_" or ".".
    return [
        path
        for path in folder.rglob("*")
        if not any(name[0] in "_." for name in path.relative_to(folder).parts) and path.is_file()
    ]


def _is_part(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET_SUFFIXES

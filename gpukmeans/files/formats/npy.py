"""NumPy's .npy and .npz formats. Nothing is ever unpickled."""

import math
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from gpukmeans.errors import InputError
from gpukmeans.files.blocks import stacked
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats import folders
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray, Variable, checked_array
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size, rows_to_take
from gpukmeans.files.sniff import blaming, damaged, open_zip, too_short
from gpukmeans.support.wording import count, show_shape, some

_MOST_SHARD_BYTES_IN_MEMORY = 1 << 30


def open_npy(path: Path, _options: Options) -> StoredArray:
    return StoredArray(read_npy(path))


def read_npy(path: Path) -> np.ndarray:
    """Map a .npy file into memory, read-only."""
    with blaming(path, "it cannot be opened"), path.open("rb") as file:
        shape, by_columns, dtype = _read_header(file, path)
        offset = file.tell()
    _check_header(path, shape, dtype, path.stat().st_size - offset)
    if math.prod(shape) * dtype.itemsize == 0:  # Nothing to map.
        return np.empty(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset, shape, "F" if by_columns else "C"))


def open_shards(folder: Path, options: Options) -> StoredArray:
    """The files' rows in turn, where a flat array is one row. Only one file is open at a time."""
    names, others = folders.parts(folder, folders.NPY)
    first, dtypes, ends = read_npy(folder / names[0]), set(), [0]
    row_shape = np.atleast_2d(first).shape[1:]
    for name in names:
        shard = read_npy(folder / name)
        if shard.ndim != first.ndim or np.atleast_2d(shard).shape[1:] != row_shape:
            raise InputError(
                f"{folder / name} is {show_shape(shard.shape)}, but {names[0]} is "
                f"{show_shape(first.shape)}. Keep only shards of one array there, or name one file."
            )
        dtypes.add(checked_array(shard, folder / name).dtype if shard.size else first.dtype)
        ends.append(ends[-1] + len(np.atleast_2d(shard)))
    n_rows, dtype = rows_to_take(options.n_samples, ends[-1], folder), np.result_type(*dtypes)
    shards = (
        np.atleast_2d(read_npy(folder / name))[: n_rows - start].astype(dtype, copy=False)
        for name, start in zip(names, ends, strict=False)
        if start < n_rows
    )
    notes = [f"Joined {count(len(names), 'file')}: {some(names, 3)}."]
    notes += [f"Skipped {count(len(others), 'other file')}: {some(others, 3)}."] * bool(others)
    is_large = n_rows * math.prod(row_shape) * dtype.itemsize > _MOST_SHARD_BYTES_IN_MEMORY
    values = stacked(shards, n_rows, may_spill=is_large)
    return StoredArray(values, ends[-1], [*map(Path, names)] if first.ndim == 1 else (), notes)


def open_npz(path: Path, _options: Options) -> StoredArray | Archive:
    archive = _Npz(path)
    if {"gpukmeans", "format_version"} <= archive.variables.keys():
        raise InputError(f"{path} is a saved model. Give a file of data here.")
    if not {"format", "shape", "data"} <= archive.variables.keys():
        return archive
    from scipy.sparse import load_npz

    for name in archive.variables:
        archive.check(name)
    with blaming(path, "its sparse matrix cannot be read"):
        return StoredArray(load_npz(path))


class _Npz(Archive):
    def check(self, name: str) -> None:
        with open_zip(self.path) as archive, archive.open(f"{name}.npy") as file:
            shape, _, dtype = _read_header(file, self.path)
            stored = archive.getinfo(f"{name}.npy").file_size - file.tell()
        _check_header(self.path, shape, dtype, min(stored, MAX_DEFLATE_RATIO * self.n_bytes))
        check_size(self.path, shape, dtype.itemsize)

    def _list(self) -> dict[str, Variable]:
        variables = {}
        with open_zip(self.path) as archive:
            for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
                with archive.open(member) as file:
                    shape, _, dtype = _read_header(file, self.path)
                kind = "pickled objects" if dtype.hasobject else str(dtype)
                variables[member[:-4]] = Variable(shape, kind, dtype.kind in "biuf")
        return variables

    def _load(self, name: str) -> np.ndarray:
        self.check(name)
        with open_zip(self.path) as archive, archive.open(f"{name}.npy") as file:
            return npy_format.read_array(file, allow_pickle=False)


def _read_header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], bool, np.dtype]:
    with blaming(path, "its header cannot be read"):
        if npy_format.read_magic(file) == (1, 0):
            return npy_format.read_array_header_1_0(file)
        return npy_format.read_array_header_2_0(file)


def _check_header(path: Path, shape: tuple[int, ...], dtype: np.dtype, n_stored: int) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which could run code and are never loaded. "
            "Convert the array with .astype(float), or .astype(str) for labels, and save it again."
        )
    if any(size < 0 for size in shape):
        raise damaged(path, "its header gives a negative size")
    if math.prod(shape) * dtype.itemsize > n_stored:
        raise too_short(path, shape)

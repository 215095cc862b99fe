"""NumPy's .npy and .npz formats. Nothing is ever unpickled."""

import math
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray, Variable
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size
from gpukmeans.files.sniff import NPY_MAGIC, damaged, first_bytes, open_zip, too_short, wrong_format


def open_npy(path: Path, _options: Options) -> StoredArray:
    return StoredArray(read_npy(path))


def read_npy(path: Path) -> np.ndarray:
    """Map a .npy file into memory, read-only."""
    head = first_bytes(path)
    if not head.startswith(NPY_MAGIC):
        raise wrong_format(path, head, "a .npy file", "Write the array with numpy.save.")

    with path.open("rb") as file:
        shape, by_columns, dtype = _read_header(file, path)
        offset = file.tell()
    _check_header(path, shape, dtype, path.stat().st_size - offset)
    if math.prod(shape) * dtype.itemsize == 0:  # Nothing to map.
        return np.empty(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset, shape, "F" if by_columns else "C"))


class Npz(Archive):
    has_samples_first = True

    def _list(self) -> dict[str, Variable]:
        variables = {}
        with open_zip(self.path) as archive:
            for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
                with archive.open(member) as file:
                    shape, _, dtype = _read_header(file, self.path)
                kind = "pickled objects" if dtype.hasobject else str(dtype)
                variables[member[:-4]] = Variable(shape, kind, dtype.kind in "biuf")
        if {"gpukmeans", "format_version"} <= variables.keys():
            raise InputError(f"{self.path} is a saved model. Give a file of data here.")
        return variables

    def _load(self, name: str) -> np.ndarray:
        with open_zip(self.path) as archive, archive.open(f"{name}.npy") as file:
            shape, _, dtype = _read_header(file, self.path)
            stored = archive.getinfo(f"{name}.npy").file_size - file.tell()
            _check_header(self.path, shape, dtype, min(stored, MAX_DEFLATE_RATIO * self.n_bytes))
            check_size(self.path, shape, dtype.itemsize)
            file.seek(0)
            return npy_format.read_array(file, allow_pickle=False)


def _read_header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        if npy_format.read_magic(file) == (1, 0):
            return npy_format.read_array_header_1_0(file)
        return npy_format.read_array_header_2_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError):
        raise damaged(path, "its header cannot be read") from None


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

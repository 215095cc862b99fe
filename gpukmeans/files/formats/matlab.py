"""MATLAB files: SciPy reads versions 4 to 7, and h5py reads 7.3, which is HDF5."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.blocks import MOST_BYTES_IN_MEMORY
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats import hdf5
from gpukmeans.files.formats.stored_arrays import Archive, Variable, checked_array
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size
from gpukmeans.files.sniff import blaming, first_bytes, too_short, wrong_format

_INTEGERS = {f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
_ITEM_BYTES = {"double": 8, "single": 4, "logical": 1, "sparse": 0, **_INTEGERS}
_UNREADABLE = "its variables cannot be read"


def open_matlab(path: Path, _options: Options) -> Archive:
    head = first_bytes(path)
    if not head.startswith(b"MATLAB") and 0 not in head[:4]:  # Version 4 starts with a small int.
        raise wrong_format(path, head, "a MATLAB file", "Write it with save -v7.")
    return _Hdf5(path) if head.startswith(b"MATLAB 7.3") else _Classic(path)


class _Classic(Archive):
    has_samples_first = False

    def _list(self) -> dict[str, Variable]:
        from scipy.io import whosmat

        with blaming(self.path, _UNREADABLE):
            return {
                name: Variable(shape, kind, kind in _ITEM_BYTES)
                for name, shape, kind in whosmat(self.path, appendmat=False)
            }

    def _load(self, name: str) -> np.ndarray:
        from scipy.io import loadmat

        shape, kind, _ = variable = self.variables[name]
        _check_readable(self.path, name, variable)
        if kind != "sparse" and variable.size > MAX_DEFLATE_RATIO * self.n_bytes:
            raise too_short(self.path, shape)
        with blaming(self.path, _UNREADABLE):
            values = loadmat(self.path, appendmat=False, variable_names=[name])[name]
            if kind == "cell":
                return np.array(["".join(map(str, cell.flat)) for cell in values.flat])
            if isinstance(values, np.ndarray):
                return np.strings.rstrip(values) if kind == "char" else values
        values = checked_array(values, self.path)
        return values if 8 * variable.size > MOST_BYTES_IN_MEMORY else values.toarray()


class _Hdf5(Archive):
    has_samples_first = False

    def _list(self) -> dict[str, Variable]:
        with hdf5.opened(self.path) as file:
            # A link may lead to another file, and "#refs#" holds the contents of cells.
            own = (n for n in file if isinstance(file.get(n, getlink=True), h5py.HardLink))
            return {name: _describe(file[name]) for name in own if not name.startswith("#")}

    def _load(self, name: str) -> np.ndarray:
        def text(codes: np.ndarray) -> str:
            return codes.astype("<u2").tobytes().decode("utf-16-le").rstrip(" \0")

        _check_readable(self.path, name, self.variables[name])
        with hdf5.opened(self.path) as file:
            values = file[name][()].T  # MATLAB stores by columns, so HDF5 shows the axes reversed.
            if self.variables[name].kind == "cell":
                return np.array([text(file[cell][()]) for cell in values.flat])
            return np.array([*map(text, values)]) if self.variables[name].kind == "char" else values


def _describe(item: Any) -> Variable:
    kind = str(np.asarray(item.attrs.get("MATLAB_class", "unknown")).astype(str))
    if not hasattr(item, "shape") or item.external or item.is_virtual:
        return Variable((1, 1), "sparse v7.3" if "MATLAB_sparse" in item.attrs else kind, False)
    # An empty array stores its shape where its values would be.
    shape = (0, 0) if item.attrs.get("MATLAB_empty") else item.shape[::-1]
    return Variable(shape, kind, kind in _ITEM_BYTES)


def _check_readable(path: Path, name: str, variable: Variable) -> None:
    if not (variable.numeric or variable.kind in ("cell", "char")):
        raise InputError(
            f"{path} holds {name} as a MATLAB {variable.kind}, which is not read. "
            "Save its numbers as a plain, full matrix."
        )
    check_size(path, variable.shape, _ITEM_BYTES.get(variable.kind, 8))

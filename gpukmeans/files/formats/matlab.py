"""MATLAB files: SciPy reads versions 4 to 7, and h5py reads 7.3, which is HDF5."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.formats.stored_arrays import Archive, Variable
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size
from gpukmeans.files.sniff import Signature, damaged, first_bytes, too_short, wrong_format

_INTEGERS = {f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
_ITEM_BYTES = {"double": 8, "single": 4, "logical": 1, "sparse": 8, **_INTEGERS}


def is_matlab(file: Signature) -> bool:
    """Version 4 has no signature, so only its name shows it."""
    is_signed = file.head.startswith((b"MATLAB 5", b"MATLAB 7"))
    return is_signed or (file.suffix == ".mat" and not file.is_gzipped)


def open_matlab(path: Path) -> Archive:
    return _Hdf5(path) if first_bytes(path).startswith(b"MATLAB 7.3") else _Classic(path)


class _Classic(Archive):
    def _list(self) -> dict[str, Variable]:
        from scipy.io import whosmat

        with _as_input_error(self.path):
            return {
                name: Variable(shape, kind, kind in _ITEM_BYTES)
                for name, shape, kind in whosmat(self.path, appendmat=False)
            }

    def _load(self, name: str) -> np.ndarray:
        from scipy.io import loadmat

        shape, kind, _ = self.variables[name]
        _check_readable(self.path, name, self.variables[name])
        if kind != "sparse" and self.variables[name].size > MAX_DEFLATE_RATIO * self.n_bytes:
            raise too_short(self.path, shape)
        with _as_input_error(self.path):
            values = loadmat(self.path, appendmat=False, variable_names=[name])[name]
            if kind == "cell":
                return np.array(["".join(map(str, cell.flat)) for cell in values.flat])
            if kind == "char":
                return np.strings.rstrip(values)
            return values if isinstance(values, np.ndarray) else values.toarray()


class _Hdf5(Archive):
    def _list(self) -> dict[str, Variable]:
        import h5py

        with _as_input_error(self.path), h5py.File(self.path, "r") as file:
            # A link may lead to another file, and "#refs#" holds the contents of cells.
            own = (n for n in file if isinstance(file.get(n, getlink=True), h5py.HardLink))
            return {name: self._describe(file[name]) for name in own if not name.startswith("#")}

    @staticmethod
    def _describe(item: Any) -> Variable:
        kind = bytes(item.attrs.get("MATLAB_class", b"unknown")).decode()
        if not hasattr(item, "shape") or item.external or item.is_virtual:
            return Variable((1, 1), "sparse v7.3" if "MATLAB_sparse" in item.attrs else kind, False)
        # An empty array stores its shape where its values would be.
        shape = (0, 0) if item.attrs.get("MATLAB_empty") else item.shape[::-1]
        return Variable(shape, kind, kind in _ITEM_BYTES)

    def _load(self, name: str) -> np.ndarray:
        import h5py

        def text(codes: np.ndarray) -> str:
            return codes.astype("<u2").tobytes().decode("utf-16-le").rstrip(" \0")

        _check_readable(self.path, name, self.variables[name])
        with _as_input_error(self.path), h5py.File(self.path, "r") as file:
            values = file[name][()].T  # MATLAB stores by columns, so HDF5 shows the axes reversed.
            if self.variables[name].kind == "cell":
                return np.array([text(file[cell][()]) for cell in values.flat])
            return np.array([*map(text, values)]) if self.variables[name].kind == "char" else values


def _check_readable(path: Path, name: str, variable: Variable) -> None:
    if not (variable.numeric or variable.kind in ("cell", "char")):
        raise InputError(
            f"{path} holds {name} as a MATLAB {variable.kind}, which is not read. "
            "Save its numbers as a plain, full matrix."
        )
    check_size(path, variable.shape, _ITEM_BYTES.get(variable.kind, 8))


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    from scipy.io.matlab import MatReadError

    try:
        yield
    except (MatReadError, OSError, LookupError, RuntimeError, TypeError, ValueError, zlib.error):
        if (head := first_bytes(path)).startswith(b"MATLAB"):
            raise damaged(path, "its variables cannot be read") from None
        raise wrong_format(path, head, "a MATLAB file", "Write it with save -v7.") from None

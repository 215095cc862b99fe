"""One array from a file of arrays."""

from pathlib import Path

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.archive import Archive
from gpukmeans.files.formats import TABLES, format_of
from gpukmeans.files.idx import read_idx
from gpukmeans.files.matlab import open_matlab
from gpukmeans.files.npy import Npz, read_npy
from gpukmeans.support.atomic import StrPath


def read_array(path: StrPath, variable: str | None = None) -> np.ndarray:
    """The array in a .mat, .npz, .npy or IDX file, with the axes that its author saw.

    ``variable`` chooses among several. Without it, the file must hold only one matrix.
    """
    path = Path(path)
    match format_of(path):
        case "npy":
            return read_npy(path)
        case "idx":
            return read_idx(path)
        case kind if kind in TABLES:
            raise InputError(f"{path} is a table. Give a .mat, .npy, .npz or IDX file.")
        case kind:
            archive = open_archive(path, kind)
            return archive.load(variable or archive.only_data())


def open_archive(path: Path, kind: str) -> Archive:
    return open_matlab(path) if kind == "mat" else Npz(path)

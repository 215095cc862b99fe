"""NumPy's .npy format."""

import math
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from gpukmeans.errors import InputError
from gpukmeans.files.sniff import NPY_MAGIC, StrPath, damaged, first_bytes, too_short, wrong_format


def read_npy(path: StrPath) -> np.ndarray:
    """Map a .npy file into memory, read-only. Nothing is ever unpickled."""
    path = Path(path)
    head = first_bytes(path)
    if not head.startswith(NPY_MAGIC):
        raise wrong_format(path, head, "a .npy file", "Write the array with numpy.save.")

    with path.open("rb") as file:
        try:
            if npy_format.read_magic(file) == (1, 0):
                shape, by_columns, dtype = npy_format.read_array_header_1_0(file)
            else:
                shape, by_columns, dtype = npy_format.read_array_header_2_0(file)
        except (ValueError, TypeError, SyntaxError, TokenError):
            raise damaged(path, "its header cannot be read") from None
        offset = file.tell()

    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which could run code and are never loaded. "
            "Convert the array with .astype(float), or .astype(str) for labels, and save it again."
        )
    if any(size < 0 for size in shape):
        raise damaged(path, "its header gives a negative size")
    n_bytes = math.prod(shape) * dtype.itemsize
    if offset + n_bytes > path.stat().st_size:
        raise too_short(path, shape)
    if n_bytes == 0:  # Nothing to map.
        return np.empty(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset, shape, "F" if by_columns else "C"))

"""The .fvecs, .bvecs and .ivecs of nearest-neighbour benchmarks. Each row follows its length."""

from pathlib import Path

import numpy as np

from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.sniff import Signature, damaged, first_bytes

_DTYPES = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}


def is_vecs(file: Signature) -> bool:
    """They have no signature, and only the name gives the type of the values."""
    return file.suffix in _DTYPES


def open_vecs(path: Path, options: Options) -> StoredArray:
    dtype, width = np.dtype(_DTYPES[path.suffix.lower()]), first_bytes(path)[:4]
    row_bytes = 4 + int.from_bytes(width, "little") * dtype.itemsize
    n_available, rest = divmod(path.stat().st_size, row_bytes)
    if rest:
        raise damaged(path, "it does not hold a whole number of vectors of the first one's length")
    n_rows = rows_to_take(options.n_samples, n_available, path)
    rows = np.asarray(np.memmap(path, np.uint8, "r", shape=(n_rows, row_bytes)))
    lengths = rows[:, :4].view("<i4")[:, 0]
    if (differs := lengths != lengths[0]).any():
        raise damaged(path, f"vector {differs.argmax() + 1:,} is not of the first one's length")
    return StoredArray(rows[:, 4:].view(dtype), n_available)

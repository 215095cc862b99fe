"""The IDX format of MNIST and its relatives, plain or compressed with gzip."""

import gzip
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size, rows_to_take
from gpukmeans.files.sniff import damaged, open_unzipped, too_short, wrong_format
from gpukmeans.support.atomic import StrPath

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_BLOCK_BYTES = 1 << 20


def is_idx(head: bytes) -> bool:
    """IDX starts with two zeros, the code of a type and the number of axes."""
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _DTYPES and 1 <= head[3] <= 32


def open_idx(path: Path, options: Options) -> StoredArray:
    with _opened(path) as (_, _, shape):
        n_rows = rows_to_take(options.n_samples, shape[0], path)
    return StoredArray(read_idx(path, n_rows), n_available=shape[0])


def read_idx(path: StrPath, max_rows: int | None = None) -> np.ndarray:
    """Read an IDX file, or its first ``max_rows`` entries without decompressing the rest."""
    path = Path(path)
    with _opened(path) as (file, dtype, shape):
        n_rows = shape[0] if max_rows is None else min(max_rows, shape[0])
        check_size(path, (n_rows, *shape[1:]), dtype.itemsize)
        values = np.empty((n_rows, *shape[1:]), dtype)
        if not _fill(values, file):
            raise too_short(path, shape)
        # Reading past the end is also what makes gzip verify its checksum.
        if n_rows == shape[0] and file.read(1):
            raise damaged(path, "it holds more values than its header declares")
    if dtype.isnative:
        return values
    return values.byteswap(inplace=True).view(dtype.newbyteorder())


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BufferedIOBase, np.dtype, tuple[int, ...]]]:
    with open_unzipped(path) as file:
        dtype, shape = _read_header(file, path)
        ratio = MAX_DEFLATE_RATIO if isinstance(file, gzip.GzipFile) else 1
        if math.prod(shape) * dtype.itemsize > path.stat().st_size * ratio:
            raise too_short(path, shape)
        yield file, dtype, shape


def _read_header(file: BufferedIOBase, path: Path) -> tuple[np.dtype, tuple[int, ...]]:
    if not is_idx(head := file.read(4)):
        cure = "Download it again, or convert it to .npy."
        raise wrong_format(path, head + file.read(60), "an IDX file", cure)
    try:
        return np.dtype(_DTYPES[head[2]]), struct.unpack(f">{head[3]}I", file.read(4 * head[3]))
    except struct.error:
        raise damaged(path, "it ends inside its header") from None


def _fill(values: np.ndarray, file: BufferedIOBase) -> bool:
    """Read into ``values`` by blocks, because gzip makes a copy of all that one call asks for."""
    raw = values.reshape(-1).view(np.uint8).data
    blocks = (raw[start : start + _BLOCK_BYTES] for start in range(0, len(raw), _BLOCK_BYTES))
    return all(file.readinto(block) == len(block) for block in blocks)

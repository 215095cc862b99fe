"""The IDX format of MNIST and its relatives, plain or compressed with gzip."""

import gzip
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size
from gpukmeans.files.sniff import IDX_MAGIC, damaged, open_unzipped, too_short, wrong_format
from gpukmeans.support.atomic import StrPath

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_DIMENSIONS = 32
_BLOCK_BYTES = 1 << 20


def idx_shape(path: Path) -> tuple[int, ...]:
    with _opened(path) as (_, _, shape):
        return shape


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
    head = file.read(4)
    if not (
        len(head) == 4
        and head.startswith(IDX_MAGIC)
        and head[2] in _DTYPES
        and 1 <= head[3] <= _MAX_DIMENSIONS
    ):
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

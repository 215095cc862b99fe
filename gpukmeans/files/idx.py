"""The IDX format of MNIST and its relatives, plain or compressed with gzip."""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from gpukmeans.files.sniff import (
    GZIP_MAGIC,
    IDX_MAGIC,
    StrPath,
    damaged,
    first_bytes,
    too_short,
    wrong_format,
)

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_DIMENSIONS = 32
_MAX_GZIP_RATIO = 1032  # Deflate spends at least 2 bits on a run of 258 bytes.
_BLOCK_BYTES = 1 << 20


def read_idx(path: StrPath, max_rows: int | None = None) -> np.ndarray:
    """Read an IDX file, or its first ``max_rows`` entries without decompressing the rest."""
    path = Path(path)
    compressed = first_bytes(path).startswith(GZIP_MAGIC)
    capacity = path.stat().st_size * (_MAX_GZIP_RATIO if compressed else 1)
    try:
        with gzip.open(path) if compressed else path.open("rb") as file:
            dtype, shape = _read_header(file, path)
            if math.prod(shape) * dtype.itemsize > capacity:
                raise too_short(path, shape)
            n_rows = shape[0] if max_rows is None else min(max_rows, shape[0])
            values = np.empty((n_rows, *shape[1:]), dtype)
            if not _fill(values, file):
                raise too_short(path, shape)
            # Reading past the end is also what makes gzip verify its checksum.
            if n_rows == shape[0] and file.read(1):
                raise damaged(path, "it holds more values than its header declares")
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise damaged(path, "it cannot be decompressed") from None
    if dtype.isnative:
        return values
    return values.byteswap(inplace=True).view(dtype.newbyteorder())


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

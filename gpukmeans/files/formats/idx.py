"""The IDX format of MNIST and its relatives, plain or compressed with gzip."""

import gzip
import math
import struct
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size, rows_to_take
from gpukmeans.files.sniff import blaming, damaged, open_unzipped, too_short

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_BLOCK_BYTES = 1 << 20


def open_idx(path: Path, options: Options) -> StoredArray:
    """Only the rows that are asked for are decompressed."""
    with open_unzipped(path) as file:
        _, _, code, n_axes = file.read(4)  # The format was recognised by these.
        with blaming(path, "it ends inside its header"):
            shape = struct.unpack(f">{n_axes}I", file.read(4 * n_axes))
        dtype = np.dtype(_DTYPES[code])
        ratio = MAX_DEFLATE_RATIO if isinstance(file, gzip.GzipFile) else 1
        if math.prod(shape) * dtype.itemsize > path.stat().st_size * ratio:
            raise too_short(path, shape)
        n_rows = rows_to_take(options.n_samples, shape[0], path)
        check_size(path, (n_rows, *shape[1:]), dtype.itemsize)
        values = np.empty((n_rows, *shape[1:]), dtype)
        if not _fill(values, file):
            raise too_short(path, shape)
        # Reading past the end is also what makes gzip verify its checksum.
        if n_rows == shape[0] and file.read(1):
            raise damaged(path, "it holds more values than its header declares")
    if not dtype.isnative:
        values = values.byteswap(inplace=True).view(dtype.newbyteorder())
    return StoredArray(values, n_available=shape[0])


def _fill(values: np.ndarray, file: BufferedIOBase) -> bool:
    """Read into ``values`` by blocks, because gzip makes a copy of all that one call asks for."""
    raw = values.reshape(-1).view(np.uint8).data
    blocks = (raw[start : start + _BLOCK_BYTES] for start in range(0, len(raw), _BLOCK_BYTES))
    return all(file.readinto(block) == len(block) for block in blocks)

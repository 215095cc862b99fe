import gzip
import struct

import numpy as np
import pytest

from gpukmeans.errors import InputError
from gpukmeans.files import read, read_array


def header(*shape, code=0x08):
    return struct.pack(f">4B{len(shape)}I", 0, 0, code, len(shape), *shape)


WHOLE = header(100, 30) + np.random.default_rng(0).bytes(3000)
PACKED = gzip.compress(WHOLE)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("code", "dtype"), [(8, "u1"), (9, "i1"), (11, "i2"), (12, "i4"), (13, "f4"), (14, "f8")]
)
def test_every_type_is_read_in_native_order(tmp_path, pack, code, dtype):
    values = np.arange(24, dtype=dtype).reshape(4, 2, 3)
    path = tmp_path / "values"
    path.write_bytes(pack(header(4, 2, 3, code=code) + values.astype(f">{dtype}").tobytes()))
    np.testing.assert_array_equal(read_array(path), values, strict=True)
    np.testing.assert_array_equal(read(path, n_samples=3).X, values[:3].reshape(3, 6), strict=True)
    np.testing.assert_array_equal(read(path).X, values.reshape(4, 6), strict=True)


BROKEN = {
    "empty": (b"", "is empty"),
    "html": (b"<!DOCTYPE html><html>404", "web page"),
    "packed html": (gzip.compress(b"<html>404"), "web page"),
    "unknown type": (header(1, code=0x42) + b"x", "not an IDX file"),
    "cut header": (WHOLE[:6], "inside its header"),
    "cut values": (WHOLE[:-1], "promises 100 x 30"),
    "packed cut values": (gzip.compress(WHOLE[:-1]), "promises 100 x 30"),
    "extra values": (WHOLE + b"x", "more values"),
    "huge promise": (header(2**32 - 1, 2**32 - 1), "promises 4,294,967,295"),
    "packed huge promise": (gzip.compress(header(2**31, 2**20)), "promises 2,147,483,648"),
    "no rows": (header(0, 28, 28), "no rows"),
    "cut archive": (PACKED[:1000], "cannot be decompressed"),
    "bad checksum": (PACKED[:-8] + bytes(4) + PACKED[-4:], "cannot be decompressed"),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_file_is_named_with_its_fault(tmp_path, kind):
    content, cause = BROKEN[kind]
    (tmp_path / "images.gz").write_bytes(content)
    with pytest.raises(InputError, match=rf"images\.gz .*{cause}"):
        read(tmp_path / "images.gz")

"""Which reader a file goes to. Its content outranks its name."""

import gzip
import zlib
from contextlib import suppress
from pathlib import Path

from gpukmeans.errors import InputError
from gpukmeans.files.npy import open_zip
from gpukmeans.files.sniff import GZIP_MAGIC, IDX_MAGIC, NPY_MAGIC, first_bytes, wrong_format

TABLES = ("text", "xlsx", "parquet")

_BY_MAGIC = {NPY_MAGIC: "npy", b"MATLAB 5": "mat", b"MATLAB 7": "mat", b"PAR1": "parquet"}
_BY_SUFFIX = {".npy": "npy", ".mat": "mat", ".gz": "idx"}
_ALWAYS_MARKED = {".npz": "a .npz file", ".xlsx": "a workbook", ".parquet": "a Parquet file"}
_IMAGES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF8")
_OFFICE_97 = b"\xd0\xcf\x11\xe0"
_NOT_TEXT = (b"<!", b"<?", b"<html", b"<HTML", b"version https://git-lfs", b"%PDF", b"{", b"[{")
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_CURE = "Give delimited text, .xlsx, Parquet, .mat, .npy, .npz, IDX or a folder of images."


def format_of(path: Path) -> str:
    head, suffix = first_bytes(path), path.suffix.lower()
    for magic, name in _BY_MAGIC.items():
        if head.startswith(magic):
            return name
    if head.startswith(b"PK\x03\x04"):
        return _zipped(path)
    if head.startswith(GZIP_MAGIC):
        with suppress(EOFError, OSError, zlib.error), gzip.open(path) as file:
            head = file.read(64)
            if head and not head.startswith((IDX_MAGIC, NPY_MAGIC, *_PICKLES, *_NOT_TEXT)):
                return "text"
        return "idx"
    if head.startswith(_IMAGES):
        raise InputError(
            f"{path} is a single image. Cluster its pixels with segment, or give a folder."
        )
    if head.startswith(_OFFICE_97):
        raise InputError(f"{path} is an old or encrypted workbook. Save it as plain .xlsx or CSV.")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in _ALWAYS_MARKED:
        raise wrong_format(path, head, _ALWAYS_MARKED[suffix], "Save it again, or mend its name.")
    if head.startswith(IDX_MAGIC):
        return "idx"
    if head.lstrip().startswith(_NOT_TEXT + _PICKLES):
        raise wrong_format(path, head, "in a format that is read", _CURE)
    return "text"


def _zipped(path: Path) -> str:
    with open_zip(path) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        return "xlsx"
    if any(member.endswith(".npy") for member in members):
        return "npz"
    raise InputError(f"{path} is a zip archive, but neither .npz nor .xlsx. Unpack it first.")

"""A file's first bytes, and the messages for a file that is not what it should be."""

import gzip
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from gpukmeans.errors import GpuKMeansError, InputError
from gpukmeans.support.wording import show_shape

GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 1 << 16

_AS_TABLE = "Save it as CSV or Parquet."
_AS_ARRAY = "Load it with the library that wrote it, and write the array with numpy.save."
_SEGMENT = "Cluster its pixels with segment, or give a folder."
_NOT_READ = {
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a|RIFF....WEBP|BM....\0{4}": (
        "a single image",
        _SEGMENT,
    ),
    rb"\x80[\x02-\x05]": ("a pickle, which could run code and is never loaded", _AS_ARRAY),
    rb"PK\x03\x04.{0,200}/data\.pkl": ("a PyTorch file, which is a pickle", _AS_ARRAY),
    rb'....\0{4}\{"': ("a safetensors file", _AS_ARRAY),
    rb"\xba\x16\x4f\x2f": ("a fastText model", "Give its .vec file."),
    rb"\d+ \d+\n[^\n]*[\0-\x08]": ("word2vec's binary format", "Save it as text, with gensim."),
    rb"CDF[\x01\x02\x05]": ("a classic netCDF file", "Convert it to netCDF-4, with nccopy."),
    rb"SIMPLE  =": ("a FITS file", _AS_ARRAY),
    rb"ARROW1|FEA1|\xff{4}": ("an Arrow or Feather file", _AS_TABLE),
    rb"SQLite format 3": ("an SQLite database", _AS_TABLE),
    rb"RD[XA][23]\n|X\n\0\0\0": ("an R data file", _AS_TABLE),
    rb"\$FL[23]": ("an SPSS file", _AS_TABLE),
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": ("a Stata file", _AS_TABLE),
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*": ("a SAS file", _AS_TABLE),
    rb"%PDF": ("a PDF document", _AS_TABLE),
    rb"PK\x03\x04": ("a zip archive", "Unpack it first."),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar": (
        "a compressed file or an archive",
        "Unpack it first.",
    ),
    rb"version https://git-lfs": ("a Git LFS pointer", "Fetch the file with git lfs pull."),
    rb"(?i)\s*<(!|html|table)": ("a web page, as a failed download leaves", _AS_TABLE),
    rb"\s*<\?": ("XML", _AS_TABLE),
}
"""The formats that are known by their first bytes and not read, each with a name and a cure."""


class Signature(NamedTuple):
    """What an input's format is recognised by. ``head`` is taken after any gzip is undone."""

    path: Path
    head: bytes = b""
    is_gzipped: bool = False
    zip_members: tuple[str, ...] = ()
    is_folder: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def signature_of(path: Path) -> Signature:
    with open_unzipped(path) as file:
        head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    if isinstance(file, gzip.GzipFile) or not head.startswith(b"PK\x03\x04"):
        return Signature(path, head, isinstance(file, gzip.GzipFile))
    with open_zip(path) as archive:
        return Signature(path, head, zip_members=tuple(archive.namelist()))


def first_bytes(path: Path) -> bytes:
    """The start of a file. Refuses anything but a readable, regular file that is not empty."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise InputError(f"{path} is a folder. Name a file inside it.")
        if not stat.S_ISREG(mode):
            raise InputError(f"{path} is a pipe or a device. Save its contents to a file first.")
        with path.open("rb") as file:
            head = file.read(64)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check its name and its folder.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check its path and its permissions."
        ) from None
    if not head:
        raise InputError(f"{path} is empty. Save or download it again.")
    return head


@contextmanager
def open_unzipped(path: Path) -> Iterator[BufferedIOBase]:
    """The bytes of a file, through gzip if it is compressed."""
    compressed = first_bytes(path).startswith(GZIP_MAGIC)
    try:
        with gzip.open(path) if compressed else path.open("rb") as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise damaged(path, "it cannot be decompressed") from None


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    with blaming(path, "it cannot be unzipped"), zipfile.ZipFile(path) as archive:
        yield archive


@contextmanager
def blaming(path: Path, cause: str) -> Iterator[None]:
    """Around another library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except (GpuKMeansError, MemoryError, ImportError, KeyboardInterrupt, GeneratorExit, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise damaged(path, f"{cause} ({' '.join(str(error).split()):.120})") from None


def not_read(head: bytes) -> tuple[str, str] | None:
    """The name of a format that is known and not read, and the cure."""
    return next((found for magic, found in _NOT_READ.items() if re.match(magic, head, re.S)), None)


def wrong_format(path: Path, head: bytes, expected: str, cure: str) -> InputError:
    is_text = head.strip() and b"".join(head.split()).decode("latin-1").isprintable()
    name = known[0] if (known := not_read(head)) else "text" if is_text else None
    return InputError(f"{path} is not {expected}{f': it looks like {name}' * bool(name)}. {cure}")


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is truncated or damaged: {cause}. Save or download it again.")


def too_short(path: Path, shape: tuple[int, ...]) -> InputError:
    promised = show_shape(shape)
    return damaged(path, f"its header promises {promised} values, which is more than it holds")

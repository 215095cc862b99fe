"""Tell what a file is from its first bytes, since its name may be wrong."""

import gzip
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from gpukmeans.errors import InputError
from gpukmeans.support.wording import show_shape

NPY_MAGIC = b"\x93NUMPY"
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"

_DESCRIPTIONS = {
    NPY_MAGIC: "a .npy file",
    GZIP_MAGIC: "a gzip archive",
    ZIP_MAGIC: "a zip archive, such as .npz or .xlsx",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"MATLAB": "a MATLAB file",
    b"\x80": "a pickle, which could run code and is never loaded",
    b"%PDF": "a PDF document",
    b"{": "JSON",
    b"[{": "JSON",
    b"<": "a web page, as a failed download leaves",
    b"version https://git-lfs": "a Git LFS pointer",
}


class Signature(NamedTuple):
    """What an input's format is recognised by."""

    path: Path
    head: bytes = b""
    unzipped_head: bytes = b""
    """The same as ``head``, unless the file is compressed with gzip."""
    zip_members: tuple[str, ...] = ()
    is_folder: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_gzipped(self) -> bool:
        return self.head.startswith(GZIP_MAGIC)


def signature_of(path: Path) -> Signature:
    if (head := first_bytes(path)).startswith(ZIP_MAGIC):
        with open_zip(path) as archive:
            return Signature(path, head, head, tuple(archive.namelist()))
    with open_unzipped(path) as file:
        return Signature(path, head, file.read(64))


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
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise damaged(path, "it cannot be unzipped") from None


def wrong_format(path: Path, head: bytes, expected: str, cure: str) -> InputError:
    known = [name for magic, name in _DESCRIPTIONS.items() if head.lstrip().startswith(magic)]
    if not known and head.strip() and b"".join(head.split()).decode("latin-1").isprintable():
        known = ["text"]
    found = f": it looks like {known[0]}" if known else ""
    return InputError(f"{path} is not {expected}{found}. {cure}")


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is truncated or damaged: {cause}. Save or download it again.")


def too_short(path: Path, shape: tuple[int, ...]) -> InputError:
    promised = show_shape(shape)
    return damaged(path, f"its header promises {promised} values, which is more than it holds")

"""Guessing the encoding of a text file, and decoding it."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.sniff import open_unzipped

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_WINDOWS = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "gb18030", "cp932", "cp949"]
_SAMPLE_BLOCKS = 8
_BLOCK_BYTES = 1 << 18


def guess_encoding(path: Path) -> str:
    import chardet

    encoding = chardet.detect(_sample(path), include_encodings=_UNICODE + _WINDOWS)["encoding"]
    if encoding is None:
        raise InputError(
            f"{path} is neither text in a common encoding nor another format that is read. "
            "Save it as CSV in UTF-8, or name its encoding with ",
            Parameter("encoding"),
            ".",
        )
    return codecs.lookup(encoding).name


def checked_encoding(name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise InputError(
            f"There is no encoding {name!r}. Give one such as utf-8, cp1252 or gbk."
        ) from None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Every line end reads as a newline."""
    with open_unzipped(path) as file:
        try:
            with io.TextIOWrapper(file, checked_encoding(encoding)) as text:  # type: ignore[type-var]
                yield text
        except UnicodeError:
            raise InputError(
                f"{path} is not all {encoding} text. Name its encoding with ",
                Parameter("encoding"),
                ".",
            ) from None


def _sample(path: Path) -> bytes:
    """The first lines that are not ASCII, however far in. Lines of numbers only blur the guess."""
    with open_unzipped(path) as file:
        head = file.read(_BLOCK_BYTES)
        if b"\0" in head:  # UTF-16, or no text at all, cannot be cut into lines as bytes.
            return head
        file.seek(0)
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        # A block that is not ASCII takes the rest of its line, so that no character is split.
        non_ascii = (block + file.readline(_BLOCK_BYTES) for block in blocks if not block.isascii())
        lines = b"".join(islice(non_ascii, _SAMPLE_BLOCKS)).splitlines()
    return b"\n".join(line for line in lines if not line.isascii())

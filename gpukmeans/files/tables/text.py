"""Bytes as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import charset_normalizer

from gpukmeans.errors import InputError
from gpukmeans.files.sniff import open_unzipped

# With "ascii" in the list, the library stops at text that reads well as UTF-8.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "gb18030", "cp932"]
_SAMPLE_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 18


def guess_encoding(path: Path) -> str:
    sample = _sample(path)
    best = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=len(sample), cp_isolation=_ENCODINGS
    ).best()
    if best is None:
        raise InputError(
            f"{path} is neither text in a common encoding nor another format that is read. "
            "Save it as CSV in UTF-8, or name its encoding with --encoding."
        )
    return best.encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Every line end reads as a newline."""
    with open_unzipped(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding)  # type: ignore[type-var]
        except LookupError:
            raise InputError(
                f"There is no encoding {encoding!r}. Give one such as utf-8, cp1252 or gbk."
            ) from None
        try:
            with text:
                yield text
        except UnicodeError:
            raise InputError(
                f"{path} is not all {encoding} text. Name its encoding with --encoding."
            ) from None


def _sample(path: Path) -> bytes:
    """The first part that is not ASCII, since the library is slow on a whole large file."""
    with open_unzipped(path) as file:
        head = block = file.read(_BLOCK_BYTES)
        while block and block.isascii():
            block = file.read(_BLOCK_BYTES)
        if not (first := re.search(rb"[^\0-\x7f]", block)):
            return head[:256]
        start = first.start() // _SAMPLE_BYTES * _SAMPLE_BYTES
        sample = (block + file.read(2 * _SAMPLE_BYTES))[start : start + 2 * _SAMPLE_BYTES]
    if len(sample) < 2 * _SAMPLE_BYTES:
        return sample
    # Cut at a line end or a separator, and at an even length, so that no character is split.
    end = max(map(sample.rfind, b"\n\r\t,;"))
    return sample[: end + end % 2]

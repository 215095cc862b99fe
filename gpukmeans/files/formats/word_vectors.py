"""The text that word2vec, fastText and GloVe write: a word, and then its numbers.

A word may be any run of characters, so quotation marks, "#" and "total" mean nothing here.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.encodings import checked_encoding
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.limits import check_size
from gpukmeans.files.sniff import Signature, damaged, open_unzipped

_SHAPE = re.compile(rb"(\d{1,18}) (\d{1,9})\s*")
_NUMBER = re.compile(rb"-?\d+(\.\d*)?([eE][-+]?\d+)?")
_VECTOR = re.compile(rb"(\S*)((?: -?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)++) ?\r?")
_NARROWEST_GLOVE = 25


def are_word_vectors(file: Signature) -> bool:
    """Without a line for the shape, a file is a table if it is narrow or has a gap or a class."""
    first, *lines = file.head.split(b"\n")[:-1] or [b""]
    shape = _SHAPE.fullmatch(first)
    if not (rows := [*filter(None, map(_VECTOR.match, lines if shape else [first, *lines]))]):
        return False
    words, width = [row[1] for row in rows], rows[0][2].count(b" ")
    n_words = len({word for word in words if word and not _NUMBER.fullmatch(word)})
    if shape:  # The nodes of a graph have numbers for names.
        are_nodes = all(map(bytes.isdigit, words)) and len({*words}) == len(words)
        return width == int(shape[2]) > 1 and (n_words > 0 or are_nodes)
    is_whole = all(row[2].count(b" ") >= width for row in rows) and _VECTOR.fullmatch(first)
    is_wide = width >= _NARROWEST_GLOVE and b"." in rows[0][2]
    return bool(2 * n_words > len(words) and is_whole and is_wide)


def open_word_vectors(path: Path, options: Options) -> StoredArray:
    words: list[bytes] = []

    def numbers(lines: Iterator[bytes], width: int) -> Iterator[bytes]:
        for line in filter(None, map(bytes.rstrip, lines)):
            # A few of GloVe's words have spaces in them.
            *word, rest = line.split(b" ", max(line.count(b" ") - width + 1, 1))
            words.append(b" ".join(word))
            check_size(path, (len(words), width), 4)
            if not word or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
                raise ValueError
            yield rest

    with open_unzipped(path) as file:
        shape = _SHAPE.fullmatch(first := file.readline().removeprefix(b"\xef\xbb\xbf"))
        width = int(shape[2]) if shape else first.rstrip().count(b" ")
        rows = numbers(file if shape else chain([first], file), width)
        # A count of rows that is not valid is refused later.
        most = n if isinstance(n := options.n_samples, int) and n > 0 else None
        try:
            values = np.loadtxt(islice(rows, most), np.float32, comments=None, ndmin=2)
        except ValueError:
            raise InputError(
                f"{path} starts as word vectors, but word {len(words):,} does not have {width:,} "
                "numbers. Mend that line or, if the file is a table, give ",
                Parameter("sep", "space"),
                ".",
            ) from None
        n_available = len(words) + sum(not line.isspace() for line in file)
    if shape and n_available != int(shape[1]):
        raise damaged(path, f"it has {n_available:,} words, but declares {int(shape[1]):,}")
    # word2vec cuts long words at a count of bytes, which may be inside a character.
    names = b"\n".join(words).decode(checked_encoding(options.encoding or "utf-8"), "replace")
    return StoredArray(values, n_available, row_names={"word": np.array(names.split("\n"), object)})

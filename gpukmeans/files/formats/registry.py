"""The file formats, each declared once. A file's content outranks its name.

To add a format, write its reader in this package and give it a row in ``FORMATS``. The reader
only says what the file holds. Labels, the choice of columns and missing cells are dealt with
afterwards, in the same way for every format.
"""

import pkgutil
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats import folders, vecs, word_vectors
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray
from gpukmeans.files.sniff import Signature, not_read, signature_of, wrong_format

if TYPE_CHECKING:
    from gpukmeans.files.formats.parquet import PartitionedTable
    from gpukmeans.files.tables.grid import Grid

Contents: TypeAlias = "StoredArray | Archive | Grid | PartitionedTable"
"""One array, several named arrays, a table, or a table that Dask's workers read."""

_REMARKS = rb"(?:\s|(?:#|//|```).*+)*+"
_SVMLIGHT = (
    rb"(?:\s|#.*+|[-+\d.]+ *\r?\n)*+"  # Comments, and rows of zeros.
    rb"([-+]?[\d.]+([eE][-+]?\d+)?(,\d+)*([ \t]+qid:\d+)?)?"
    rb"([ \t]+\d+:[-+\d.eE]++)+[ \t]*(#|\r|\n|$)"
)
_PAIR_THAT_IS_NO_TIME = rb"\s(?![0-2]?\d:[0-5]\d\s)\d+:(\S+\s|\d*\.)"
_OFFICE_97 = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Format(NamedTuple):
    """One row of ``FORMATS``.

    Attributes:
        name: what a message calls an input of this format.
        recognises: whether an input is of this format.
        reader: the name of a function of the path and the options, which gives the ``Contents``.
            Its module is imported only when such a file is met, as some are slow to import.
        options: which of the options that only some formats have apply to this one.
        lazy_reader: the reader for Dask's workers, if they can read the format.
        lazy_from_bytes: a larger file is read lazily unasked, if Dask is installed.
        reads_gzip: whether the reader takes a compressed file too.
        may_be_table: whether a table's options make it one, as it has no signature.
        suffix: a file with this suffix that is not recognised is refused, and not read as text.
        list_files: for a folder, the files that would be read.
    """

    name: str
    recognises: Callable[[Signature], object]
    reader: str
    options: tuple[str, ...] = ()
    lazy_reader: str | None = None
    lazy_from_bytes: int | None = None
    reads_gzip: bool = False
    may_be_table: bool = False
    suffix: str | None = None
    list_files: Callable[[Path], list[Path]] = folders.all_files

    def open(self, path: Path, options: Options, lazy: bool = False) -> Contents:
        reader = self.lazy_reader if lazy else self.reader
        return pkgutil.resolve_name(f"{__package__}.{reader}")(path, options)


def _starts(pattern: bytes) -> Callable[[Signature], object]:
    return lambda file: re.match(pattern, file.head)


def _is_svmlight(file: Signature) -> object:
    """A table may have a number and then times of day, which look like pairs."""
    return re.match(_SVMLIGHT, file.head) and re.search(_PAIR_THAT_IS_NO_TIME, file.head)


def _is_text(file: Signature) -> bool:
    """UTF-16 has zero bytes too, but never three in a row."""
    is_misnamed = not file.is_gzipped and any(each.suffix == file.suffix for each in FORMATS)
    return not (is_misnamed or not_read(file.head) or b"\0\0\0" in file.head)


FORMATS = (
    Format(
        "a Zarr store",
        lambda file: file.is_folder and folders.is_zarr(file.path),
        "lazy_arrays.open_zarr",
        ("variable",),
        lazy_reader="lazy_arrays.open_zarr",
    ),
    Format(
        "a folder of Parquet parts",
        lambda file: file.is_folder and folders.is_parquet_parts(file.path),
        "parquet.open_partitions",
        lazy_reader="parquet.open_partitions",
    ),
    Format(
        "a folder of .npy files",
        lambda file: file.is_folder and folders.is_shards(file.path),
        "npy.open_shards",
    ),
    Format(
        "a folder of images",
        lambda file: file.is_folder,
        "image_folder.open_image_folder",
        list_files=folders.image_files,
    ),
    Format(
        "a .npy file",
        _starts(rb"\x93NUMPY"),
        "npy.open_npy",
        lazy_reader="lazy_arrays.open_npy",
        suffix=".npy",
    ),
    Format(
        "a Parquet file",
        _starts(b"PAR1"),
        "parquet.open_parquet",
        ("decimal",),
        lazy_reader="parquet.open_partitions",
        lazy_from_bytes=1 << 30,
        suffix=".parquet",
    ),
    Format(
        "a workbook",
        lambda file: _WORKBOOK_MEMBERS & {*file.zip_members} or file.head.startswith(_OFFICE_97),
        "workbook.open_workbook",
        ("sheet", "header", "decimal"),
        suffix=".xlsx",
    ),
    Format(
        "a .npz file",
        lambda file: any(member.endswith(".npy") for member in file.zip_members),
        "npy.open_npz",
        ("variable",),
        suffix=".npz",
    ),
    Format("an HDF5 file", _starts(rb"\x89HDF"), "hdf5.open_hdf5", ("variable",)),
    Format(
        "a MATLAB file",  # Version 4 has no signature, so only its name shows it.
        lambda file: re.match(b"MATLAB [57]", file.head) or file.suffix == ".mat",
        "matlab.open_matlab",
        ("variable",),
    ),
    Format(
        "an IDX file",
        _starts(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x20]"),
        "idx.open_idx",
        reads_gzip=True,
        suffix=".gz",
    ),
    Format("a file of vectors", vecs.is_vecs, "vecs.open_vecs"),
    Format(
        "a Matrix Market file",
        _starts(rb"%%?MatrixMarket"),
        "sparse_text.open_matrix_market",
        reads_gzip=True,
        suffix=".mtx",
    ),
    Format(
        "an ARFF file",
        _starts(rb"(?i)(?:\s|%[^\r\n]*+)*+@(relation|attribute)\s"),
        "arff.open_arff",
        ("encoding",),
        reads_gzip=True,
        suffix=".arff",
    ),
    Format(
        "JSON",
        _starts(_REMARKS + rb'(\{\s*"|\[\s*["\[{]|\[[-\d\s.,eE+]+\]\s*(\[|$))'),
        "json_lines.open_json",
        reads_gzip=True,
    ),
    Format(
        "an svmlight file",
        _is_svmlight,
        "sparse_text.open_svmlight",
        reads_gzip=True,
        may_be_table=True,
    ),
    Format(
        "word vectors",
        word_vectors.are_word_vectors,
        "word_vectors.open_word_vectors",
        ("encoding",),
        reads_gzip=True,
        may_be_table=True,
    ),
    Format(
        "delimited text",
        _is_text,
        "delimited.open_delimited",
        ("header", "sep", "decimal", "encoding"),
        reads_gzip=True,
    ),
)
"""The first row that recognises an input is its format. Text has no signature, so it is last."""


def format_of(path: Path, *, allow_folder: bool = False, as_table: bool = False) -> Format:
    file = Signature(path, is_folder=True) if allow_folder and path.is_dir() else signature_of(path)
    found = next((each for each in FORMATS if each.recognises(file)), None)
    if found and file.is_gzipped and not found.reads_gzip:
        raise InputError(f"{path} is {found.name}, compressed with gzip. Unpack it first.")
    if found:
        return FORMATS[-1] if as_table and found.may_be_table else found
    named = [each.name for each in FORMATS if each.suffix == file.suffix]
    if named and not (file.is_gzipped and not_read(file.head)):
        raise wrong_format(path, file.head, named[0], "Save it again, or mend its name.")
    name, cure = not_read(file.head) or ("binary data", "Save it as CSV, Parquet or .npy.")
    raise InputError(f"{path} is not in a format that is read: it looks like {name}. {cure}")

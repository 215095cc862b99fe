"""The file formats, each declared once. A file's content outranks its name.

To add a format, write its reader in this package and give it a row in ``FORMATS``. The reader
only says what the file holds. Labels, the choice of columns and missing cells are dealt with
afterwards, in the same way for every format.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats import folders, idx, lazy_arrays, matlab, npy
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray
from gpukmeans.files.sniff import NPY_MAGIC, ZIP_MAGIC, Signature, signature_of, wrong_format

if TYPE_CHECKING:
    from gpukmeans.files.formats.parquet import PartitionedTable
    from gpukmeans.files.tables.grid import Grid

Contents: TypeAlias = "StoredArray | Archive | Grid | PartitionedTable"
"""One array, several named arrays, a table, or a table that Dask's workers read."""

Reader: TypeAlias = Callable[[Path, Options], Contents]

_IMAGES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF8")
_OFFICE_97 = b"\xd0\xcf\x11\xe0"
_DOCUMENTS = (b"<!", b"<?", b"<html", b"<HTML", b"version https://git-lfs", b"%PDF", b"{", b"[{")
_PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_NOT_TEXT = (*_IMAGES, *_DOCUMENTS, *_PICKLES, _OFFICE_97, ZIP_MAGIC, NPY_MAGIC, b"\0\0")


class Format(NamedTuple):
    """One row of ``FORMATS``.

    Attributes:
        name: what a message calls an input of this format.
        recognises: whether an input is of this format.
        reader: gives what the input holds.
        lazy_reader: does so for Dask's workers, if they can read the format.
        lazy_from_bytes: a larger file is read lazily unasked, if Dask is installed.
        options: which of the options that only some formats have apply to this one.
        suffix: a file with this suffix that is not recognised is refused, and not read as text.
        list_files: for a folder, the files that would be read.
    """

    name: str
    recognises: Callable[[Signature], bool]
    reader: Reader
    lazy_reader: Reader | None = None
    lazy_from_bytes: int | None = None
    options: tuple[str, ...] = ()
    suffix: str | None = None
    list_files: Callable[[Path], list[Path]] = folders.all_files


# These readers need pyarrow or Pillow, which are imported only when such a file is met.


def _open_delimited(path: Path, options: Options) -> Contents:
    from gpukmeans.files.formats.delimited import open_delimited

    return open_delimited(path, options)


def _open_workbook(path: Path, options: Options) -> Contents:
    from gpukmeans.files.formats.workbook import open_workbook

    return open_workbook(path, options)


def _open_parquet(path: Path, _options: Options) -> Contents:
    from gpukmeans.files.formats.parquet import open_parquet

    return open_parquet(path)


def _open_partitions(path: Path, options: Options) -> Contents:
    from gpukmeans.files.formats.parquet import open_partitions

    return open_partitions(path, options)


def _open_image_folder(path: Path, options: Options) -> Contents:
    from gpukmeans.files.formats.image_folder import open_image_folder

    return open_image_folder(path, options)


def _may_be_text(file: Signature) -> bool:
    is_misnamed = not file.is_gzipped and any(each.suffix == file.suffix for each in FORMATS)
    return not (is_misnamed or file.unzipped_head.lstrip().startswith(_NOT_TEXT))


FORMATS = (
    Format(
        "a Zarr store",
        lambda file: file.is_folder and folders.is_zarr(file.path),
        reader=lazy_arrays.open_zarr,
        lazy_reader=lazy_arrays.open_zarr,
        options=("variable",),
    ),
    Format(
        "a folder of Parquet parts",
        lambda file: file.is_folder and folders.is_parquet_parts(file.path),
        reader=_open_partitions,
        lazy_reader=_open_partitions,
    ),
    Format(
        "a folder of images",
        lambda file: file.is_folder,
        reader=_open_image_folder,
        list_files=folders.image_files,
    ),
    Format(
        "a .npy file",
        lambda file: file.head.startswith(NPY_MAGIC),
        reader=npy.open_npy,
        lazy_reader=lazy_arrays.open_npy,
        suffix=".npy",
    ),
    Format(
        "a Parquet file",
        lambda file: file.head.startswith(b"PAR1"),
        reader=_open_parquet,
        lazy_reader=_open_partitions,
        lazy_from_bytes=1 << 30,
        options=("decimal",),
        suffix=".parquet",
    ),
    Format(
        "a workbook",
        lambda file: "xl/workbook.xml" in file.zip_members,
        reader=_open_workbook,
        options=("sheet", "header", "decimal"),
        suffix=".xlsx",
    ),
    Format(
        "a .npz file",
        lambda file: any(member.endswith(".npy") for member in file.zip_members),
        reader=lambda path, _: npy.Npz(path),
        options=("variable",),
        suffix=".npz",
    ),
    Format(
        "a MATLAB file",
        matlab.is_matlab,
        reader=lambda path, _: matlab.open_matlab(path),
        options=("variable",),
    ),
    Format(
        "an IDX file",
        lambda file: idx.is_idx(file.unzipped_head),
        reader=idx.open_idx,
        suffix=".gz",
    ),
    Format(
        "delimited text",
        _may_be_text,
        reader=_open_delimited,
        options=("header", "sep", "decimal", "encoding"),
    ),
)
"""The first row that recognises an input is its format. Text has no signature, so it is last."""


def format_of(path: Path, *, allow_folder: bool = False) -> Format:
    file = Signature(path, is_folder=True) if allow_folder and path.is_dir() else signature_of(path)
    for each in FORMATS:
        if each.recognises(file):
            return each
    raise _refusal(file)


def _refusal(file: Signature) -> InputError:
    path, head = file.path, file.unzipped_head
    if file.head.startswith(ZIP_MAGIC):
        return InputError(f"{path} is a zip archive, but neither .npz nor .xlsx. Unpack it first.")
    if head.startswith(_IMAGES):
        return InputError(
            f"{path} is a single image. Cluster its pixels with segment, or give a folder."
        )
    if head.startswith(_OFFICE_97):
        return InputError(f"{path} is an old or encrypted workbook. Save it as plain .xlsx or CSV.")
    for each in FORMATS:
        if each.suffix == file.suffix:
            return wrong_format(path, head, each.name, "Save it again, or mend its name.")
    cure = "Give delimited text, .xlsx, Parquet, .mat, .npy, .npz, IDX or a folder of images."
    return wrong_format(path, head, "in a format that is read", cure)

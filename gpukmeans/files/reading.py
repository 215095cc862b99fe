"""``read``: from the file that a user has to rows that can be clustered."""

import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from gpukmeans.core.arrays import is_sparse
from gpukmeans.errors import InputError, InputTypeError, Parameter
from gpukmeans.files.columns import ColumnChoice, Selection
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.files.formats.registry import FORMATS, format_of
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray
from gpukmeans.files.from_array import from_archive, from_array
from gpukmeans.files.gaps import drop_or_fill, refuse_gaps
from gpukmeans.inputs.frames import FRAME, is_frame
from gpukmeans.inputs.parameters import one_of
from gpukmeans.inputs.weights import check_weights
from gpukmeans.support.atomic import StrPath
from gpukmeans.support.wording import count, show_shape, some
from gpukmeans_data import MNIST

if TYPE_CHECKING:
    from gpukmeans.files.formats.parquet import PartitionedTable
    from gpukmeans.files.tables.grid import Grid

BUNDLED = {"mnist": "train", "mnist-test": "t10k"}
"""The names that ``read`` takes in place of a path, each with the prefix of its files."""

KEEP_IN_TABLES = "keep in tables"
"""For ``missing``: a table's missing cells stay NaN, and an array's are refused."""

_FILL_IN_TABLES = "mean in tables"  # The default: as above, but a table's are filled.
_FOR_TABLES = {_FILL_IN_TABLES: "mean", KEEP_IN_TABLES: "keep"}
_FORMAT_OPTIONS = dict.fromkeys(option for each in FORMATS for option in each.options)


def read(
    path: StrPath | Any,
    *,
    n_samples: int | None = None,
    labels: StrPath | int | None = None,
    columns: Selection | ColumnChoice | None = None,
    exclude: Selection | None = None,
    categories: bool = False,
    weights: str | int | None = None,
    missing: str | None = None,
    na: str | float | Sequence[str | float] | None = None,
    transpose: bool = False,
    variable: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    lazy: bool = False,
) -> Dataset:
    """Read a table, an array file or a folder of images. docs/files.md gives the rules.

    Args:
        path: a file, a folder, "-" for standard input, "mnist", "mnist-test" or a data frame.
        n_samples: how many of the first rows to read.
        labels: the true classes, as a column, a variable or a file.
        columns: the features, as names, numbers from 1 or ranges such as "2-5".
        exclude: columns that are not features.
        categories: take categories and dates as features, even if ``columns`` does not name them.
        weights: the column that says how many rows each one counts as.
        missing: "mean" fills missing cells, "drop" leaves their rows out, "keep" gives NaN.
            By default a table's are filled, and an array's are refused.
        na: a code that stands for a missing value, such as -999 or "ND", or a list of them.
        transpose: cluster the columns, as the samples of a gene table are.
        variable: the array to take from a .mat, .npz or HDF5 file, or from a Zarr group.
        sheet: the name, or number from 1, of a workbook's sheet.
        header: whether the first row names the columns.
        sep: the character between cells. A space stands for any run of spaces and tabs.
        decimal: "." or ",".
        encoding: the text's encoding, such as "cp1252".
        lazy: give ``X`` as a Dask array, which workers read from .npy or Parquet for themselves.
            Zarr, a folder of Parquet parts and a Parquet file of over 1 GiB always give one.
    """
    if missing not in (None, KEEP_IN_TABLES):
        one_of("missing", missing, ("mean", "drop", "keep"))
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    codes: Any = () if na is None else [na] if np.isscalar(na) else na
    na = tuple(str(code).strip() for code in codes)
    missing = missing or _FILL_IN_TABLES
    if na:  # Whoever declares a code expects gaps, in an array too.
        missing = _FOR_TABLES.get(missing, missing)
    given = locals()
    options = Options(**{field.name: given[field.name] for field in fields(Options)})
    if is_frame(path):
        return _described(_read_table(_open_frame(path, n_samples), options), FRAME, options)
    if not isinstance(path, str | PathLike):
        raise InputTypeError(f"read takes a path or a data frame, not {type(path).__name__}.")
    if lazy and (path in (*BUNDLED, "-") or Path(path).is_fifo()):
        raise _not_for_workers(path)
    if isinstance(path, str) and path in BUNDLED:
        digits = MNIST / f"{BUNDLED[path]}-labels-idx1-ubyte.gz"
        options = replace(options, labels=digits if labels is None else labels)
        return _read_as(path, MNIST / f"{BUNDLED[path]}-images-idx3-ubyte.gz", options)
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a file in, or name one.")
        return _read_stream("standard input", sys.stdin.buffer, options)
    if Path(path).is_fifo():
        with Path(path).open("rb") as pipe:
            return _read_stream(str(path), pipe, options)
    return _read_as(str(path), Path(path), options, lazy)


def read_every_row(frame: Any, columns: ColumnChoice | None = None) -> Dataset:
    """A data frame as ``read`` takes it, but with no row left out, and NaN for a missing cell."""
    options = Options(columns=columns)
    return _described(_interpret(_open_frame(frame), options)[0], FRAME, options)


def read_array(path: StrPath, variable: str | None = None) -> np.ndarray:
    """The array in a .mat, .npz, .npy, HDF5 or IDX file, with the axes that its author saw.

    ``variable`` chooses among several. Without it, the file must hold only one matrix.
    """
    contents = format_of(Path(path)).open(Path(path), Options())
    if isinstance(contents, StoredArray):
        return contents.values
    if isinstance(contents, Archive):
        return contents.load(variable or contents.only_data())
    raise InputError(f"{path} is a table. Give a .mat, .npy, .npz or IDX file.")


def input_paths(path: StrPath, labels: StrPath | int | None = None) -> list[Path]:
    """The files that ``read`` would open, for ``check_outputs`` to protect."""
    named = [] if isinstance(path, str) and path in (*BUNDLED, "-") else [Path(path)]
    if named and named[0].is_dir():
        named = format_of(named[0], allow_folder=True).list_files(named[0])
    if path == "-":
        named.append(Path("/dev/stdin"))  # The file that the shell redirects from, if any.
    return [each for each in (*named, Path(str(labels))) if each.is_file()]


def _open_frame(frame: Any, n_samples: int | None = None) -> "Grid | PartitionedTable":
    if hasattr(frame, "npartitions"):
        from gpukmeans.files.formats.dask_frame import open_dask_frame

        return open_dask_frame(frame, n_samples)
    from gpukmeans.files.tables.arrow import open_frame

    return open_frame(frame)


def _read_stream(name: str, stream: BinaryIO, options: Options) -> Dataset:
    """Every format but text needs to seek, so a stream goes through a temporary file."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "input")
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
        data = _read_as(name, path, options)
        if isinstance(data.X, np.ndarray):
            data.X = np.require(data.X, requirements="W")  # A mapped file is about to go.
        data.read_again = data.read_again and partial(list, [data.table()])
        return data


def _read_as(name: str, path: Path, options: Options, lazy: bool = False) -> Dataset:
    """Read ``path``, and call it ``name`` in the notes and errors."""
    try:
        data = _read_path(path, options, lazy)
    except InputError as error:
        parts = (
            p.replace(str(path), name) if isinstance(p, str) else p for p in error.message.parts
        )
        raise type(error)(*parts) from None
    except MemoryError:
        raise InputError(
            f"{name} does not fit in memory. Save it as .npy, which is mapped, or take fewer rows."
        ) from None
    return _described(data, name, options)


def _described(data: Dataset, name: str, options: Options) -> Dataset:
    if data.weights is not None:
        check_weights(data.weights, data.kept, f"Column {data.weights_column!r} of {name}")
    data.source, data.na, data.transposed = name, options.na, options.transpose
    data.notes[:0] = _describe(data)
    return data


def _read_path(path: Path, options: Options, lazy: bool) -> Dataset:
    as_table = (options.sep, options.header, options.decimal) != (None, None, None)
    found = format_of(path, allow_folder=True, as_table=as_table)
    for option in _FORMAT_OPTIONS:
        if getattr(options, option) is not None and option not in found.options:
            raise InputError(
                Parameter(option), f" does not apply to {path} ({found.name}). Leave it out."
            )
    if lazy and not found.lazy_reader:
        raise _not_for_workers(path)
    is_large = found.lazy_from_bytes is not None and path.stat().st_size > found.lazy_from_bytes
    if is_large and not options.transpose and importlib.util.find_spec("distributed"):
        lazy = True
    # The first rows after transposing lie in every row of the file.
    n_samples = None if options.transpose else options.n_samples
    contents = found.open(path, replace(options, n_samples=n_samples), lazy)

    if isinstance(contents, StoredArray):
        data = from_array(contents, path, options)
    elif isinstance(contents, Archive):
        data = from_archive(contents, options)
    else:
        data = _read_table(contents, options)
        if not options.transpose:
            source: Any = data.read_again or partial(_as_typed, found.open, path.resolve(), options)
            data.read_again = partial(_unchanged, path.resolve(), _version(path), source)
        return data
    if is_sparse(data.X) and options.na:
        raise InputError(f"{path} is sparse, so it has no gaps. Leave out ", Parameter("na"), ".")
    if options.missing in _FOR_TABLES or is_sparse(data.X):
        refuse_gaps(data)
    else:
        drop_or_fill(data, options, {})
    return data


def _read_table(table: "Grid | PartitionedTable", options: Options) -> Dataset:
    options = replace(options, missing=_FOR_TABLES.get(options.missing, options.missing))
    data, unwanted = _interpret(table, options)
    drop_or_fill(data, options, unwanted)
    return data


def _interpret(table: "Grid | PartitionedTable", options: Options) -> tuple[Dataset, dict]:
    """pyarrow and Dask are slow to import, so only the inputs that need them do so."""
    from gpukmeans.files.from_table import from_transposed_table, interpret_grid
    from gpukmeans.files.tables.grid import Grid

    if isinstance(table, Grid) and options.transpose:
        return from_transposed_table(table, options), {}
    if isinstance(table, Grid):
        return interpret_grid(table, options)
    if options.transpose:
        raise InputError(
            f"{table.head.path} is read in pieces, by rows. Give one file, or leave out ",
            Parameter("transpose"),
            ".",
        )
    from gpukmeans.files.from_partitions import interpret_partitions

    return interpret_partitions(table, options)


def _as_typed(reader: Callable, path: Path, options: Options) -> Iterable:
    from gpukmeans.files.from_table import as_typed

    return as_typed(reader(path, options))


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _unchanged(path: Path, version: object, read_again: Callable[[], Iterable]) -> Iterable:
    if _version(path) != version:
        raise InputError(f"{path} has changed since it was read. Read it again.")
    return read_again()


def _not_for_workers(path: StrPath) -> InputError:
    return InputError(
        f"Dask's workers can read Zarr, Parquet and .npy files, and {path} is none of them. "
        "Convert it, or leave out ",
        Parameter("lazy"),
        ".",
    )


def _describe(data: Dataset) -> list[str]:
    n_rows, n_columns = data.X.shape
    if data.image_shape:
        what = f"{count(n_rows, 'image')} of {show_shape(data.image_shape)}"
    else:
        row = "sparse row" if is_sparse(data.X) else "row"
        what = f"{count(n_rows, row)} and {count(n_columns, 'column')}"
    named = data.is_table or n_columns < data.choice.width
    notes = [f"Read {what} from {data.source}{f': {some(data.columns, 20)}' if named else ''}."]
    if data.left_out:
        each = (f"{name} ({reason})" for name, reason in data.left_out.items())
        notes.append(f"Not used as features: {some(each, 20)}.")
    return notes

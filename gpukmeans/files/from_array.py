"""From an array of any format to a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpukmeans.core.arrays import is_sparse, to_host
from gpukmeans.core.batches import dense
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.blocks import map_blocks
from gpukmeans.files.columns import LABEL_NAMES, ColumnChoice, Index, distinct
from gpukmeans.files.dataset import WEIGHTS, Dataset, Options
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray, checked_array
from gpukmeans.files.labels import as_labels, labels_for_rows, labels_from_file, one_for_each_row
from gpukmeans.files.limits import rows_to_take
from gpukmeans.support.wording import show_shape


def from_array(stored: StoredArray, path: Path, options: Options) -> Dataset:
    """Each image of a stack is a row, and a flat array is one feature."""
    stored = _transposed(stored, path) if options.transpose else stored
    values = checked_array(stored.values, path)
    n_available = stored.n_available or values.shape[0]
    n_rows = rows_to_take(options.n_samples, n_available, path)
    X = values[:n_rows] if n_rows < n_available else values
    X = X if is_sparse(X) else X.reshape(n_rows, -1)
    width, declared = X.shape[1], stored.names and distinct(stored.names)
    names = declared or [f"x{place}" for place in range(width)]
    data = Dataset(X, None, str(path), ColumnChoice(declared, range(width), width), names)
    data.y = None if stored.y is None else stored.y[:n_rows]
    choices = options.labels, options.columns, options.exclude, options.weights
    if any(each is not None for each in choices):
        index = Index(names)
        if options.weights is not None:
            place = index.one(options.weights, data.source)
            data.weights = to_host(dense(X[:, [place]]))[:, 0].astype(float)
            data.left_out[names[place]] = WEIGHTS
        if isinstance(options.labels, str | int) and (found := index.find(options.labels)):
            data.y = as_labels(to_host(dense(X[:, found])), f"Column {options.labels} of {path}")
            data.left_out[names[found[0]]] = "the labels"
        elif options.labels is not None:
            data.y = labels_for_rows(options.labels, n_rows, n_available, path, stored.files)
        _choose_columns(data, index, options)
    shape = values.shape[1:3] if values.shape[3:] == (1,) else values.shape[1:]
    if data.X is X and (len(shape) == 2 or shape[2:] in ((3,), (4,))):
        data.image_shape = shape
    data.identifiers |= {heading: each[:n_rows] for heading, each in stored.row_names.items()}
    if stored.files:
        _describe_files(data, stored.files[:n_rows])
    data.notes += stored.notes
    return data


def from_archive(archive: Archive, options: Options) -> Dataset:
    """A variable of a .mat, .npz or HDF5 file, with its labels where they lie beside it."""
    path, name = archive.path, options.variable or archive.only_data()
    stored = archive.stored(name)
    values = checked_array(stored.values, path)
    notes, y = [f"The data is the variable {name} ({show_shape(values.shape)})."], None
    axes = [-1] if options.transpose else [0] if archive.has_samples_first else [0, -1]
    lengths = [values.shape[axis] for axis in axes]
    if label_name := _label_variable(archive, name, options.labels, lengths):
        y = as_labels(archive.load(label_name), f"{label_name} in {path}")
        notes.append(f"The labels are the variable {label_name}.")
    elif options.labels is not None:
        y = labels_from_file(options.labels, lengths, path)
    if len(axes) == 2:
        values = _samples_first(values, None if y is None else len(y), path)
    data = from_array(stored._replace(values=values), path, replace(options, labels=None))
    if y is not None:
        origin, n_available = label_name or options.labels, values.shape[axes[0]]
        data.y = one_for_each_row(y, origin, data.X.shape[0], n_available, path)
    data.notes += notes
    return data


def _transposed(stored: StoredArray, path: Path) -> StoredArray:
    values = checked_array(stored.values, path)
    if values.ndim != 2:
        raise InputError(
            f"{path} is {show_shape(values.shape)}, and only a matrix has columns to cluster. "
            "Leave out ",
            Parameter("transpose"),
            ".",
        )
    names = next((each.tolist() for each in stored.row_names.values()), None)
    row_names = {"column": np.array(stored.names, object)} if stored.names else {}
    notes = [*stored.notes, "The file's columns are the rows to cluster."]
    return StoredArray(values.T, notes=notes, names=names, row_names=row_names)


def _describe_files(data: Dataset, files: Sequence[Path]) -> None:
    data.identifiers["file"] = np.array([file.as_posix() for file in files], object)
    classes = [file.parent.name for file in files]
    if data.y is None and all(classes) and len(set(classes)) > 1:
        data.y = np.array(classes)
        data.notes.append("The labels are the names of the subfolders.")


def _label_variable(archive: Archive, data: str, asked: object, lengths: list[int]) -> str | None:
    if asked is not None:
        names = (f"{prefix}{asked}" for prefix in archive.label_prefixes)
        return next(filter(archive.variables.__contains__, names), None)
    found = [
        name
        for name, each in archive.variables.items()
        if name != data and name.lower() in (*LABEL_NAMES, "y", "gnd")
        if each.n_axes == 1 and each.size in lengths and each.numeric
    ]
    if len(found) != 1:
        return None
    values = archive.load(found[0])
    # A y with fractions is a measurement, as in a regression.
    return found[0] if values.dtype.kind in "biuf" and (values == values.round()).all() else None


def _samples_first(values: np.ndarray, n_labels: int | None, path: Path) -> np.ndarray:
    """MATLAB stacks images along the last axis, and some of its users put samples in columns."""
    first, last = values.shape[0], values.shape[-1]
    if first != last and n_labels in (first, last):
        along_last = n_labels == last
    elif values.ndim <= 2:
        along_last = first == 1
    elif values.ndim == 3 and last == 3:
        raise InputError(
            f"{path} holds one colour image ({show_shape(values.shape)}). "
            "Cluster its pixels with segment."
        )
    else:
        # Square images after the first axis were stacked in Python.
        along_last = not first != values.shape[1] == values.shape[2]
    if not along_last:
        return values
    return values.T if values.ndim == 2 else np.moveaxis(values, -1, 0)


def _choose_columns(data: Dataset, index: Index, options: Options) -> None:
    declared, _, width = data.choice[:3]
    asked, excluded = index.choose(options.columns, options.exclude, bool(declared), data.source)
    for place in excluded:
        data.left_out[index.names[place]] = "excluded"
    places = [place for place in asked or range(width) if index.names[place] not in data.left_out]
    if not places:
        raise InputError(f"No column of {data.source} is left to cluster. Exclude fewer.")
    if places != list(range(width)):
        if places == list(range(places[0], places[-1] + 1)):  # A slice copies nothing.
            data.X = data.X[:, places[0] : places[-1] + 1]
        elif is_sparse(data.X):
            data.X = data.X[:, places]
        else:
            data.X = map_blocks(lambda block, _: block[:, places], data.X)
        data.columns = [index.names[place] for place in places]
        data.choice = ColumnChoice(declared and data.columns, places, width)

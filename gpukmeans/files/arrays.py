"""Array files and folders of images, as rows to cluster."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.archive import Archive
from gpukmeans.files.blocks import map_blocks
from gpukmeans.files.columns import ColumnChoice, Index
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.files.idx import idx_shape, read_idx
from gpukmeans.files.labels import LABEL_NAMES, as_labels, labels_from_file, one_for_each_row
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.npy import Npz, read_npy
from gpukmeans.support.wording import count, show_shape, some


def from_npy(path: Path, options: Options) -> Dataset:
    values = checked_array(read_npy(path), path)
    return array_dataset(values, len(values), path, options)


def from_idx(path: Path, options: Options) -> Dataset:
    n_available = idx_shape(path)[0]
    values = read_idx(path, rows_to_take(options.n_samples, n_available, path))
    return array_dataset(checked_array(values, path), n_available, path, options)


def from_archive(archive: Archive, options: Options) -> Dataset:
    """A variable of a .mat or .npz file, with its labels where they lie beside it."""
    path, name = archive.path, options.variable or archive.only_data()
    values = checked_array(archive.load(name), path)
    notes, y = [f"The data is the variable {name} ({show_shape(values.shape)})."], None
    if label_name := _label_variable(archive, name, options.labels):
        y = as_labels(archive.load(label_name), f"{label_name} in {path}")
        notes.append(f"The labels are the variable {label_name}.")
    elif options.labels is not None:
        y = labels_from_file(options.labels, [len(values), values.shape[-1]], path)
    if not isinstance(archive, Npz):
        values = _samples_first(values, None if y is None else len(y), path)
    data = array_dataset(values, len(values), path, replace(options, labels=None))
    if y is not None:
        data.y = one_for_each_row(y, label_name or options.labels, len(data.X), len(values), path)
    data.notes += notes
    return data


def from_folder(folder: Path, options: Options) -> Dataset:
    from gpukmeans.files.folder import list_images, read_images

    images, others = list_images(folder)
    taken = images[: rows_to_take(options.n_samples, len(images), folder)]
    names = [name.as_posix() for name in images]
    data = array_dataset(read_images(folder, taken), len(images), folder, options, names)
    data.identifiers["file"] = np.array(names[: len(taken)], object)
    classes = [name.parent.name for name in taken]
    if data.y is None and all(classes) and len(set(classes)) > 1:
        data.y = np.array(classes)
        data.notes.append("The labels are the names of the subfolders.")
    if others:
        data.notes.append(f"Skipped {count(len(others), 'other file')}: {some(others, 3)}.")
    return data


def _label_variable(archive: Archive, data: str, asked: object) -> str | None:
    if asked is not None:
        return str(asked) if asked in archive.variables else None
    shape = archive.variables[data].shape
    found = [
        name
        for name, each in archive.variables.items()
        if name != data and name.lower() in (*LABEL_NAMES, "y", "gnd")
        if each.n_axes == 1 and each.size in (shape[0], shape[-1]) and each.numeric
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
    return np.moveaxis(values, -1, 0) if along_last else values


def checked_array(values: np.ndarray, path: Path) -> np.ndarray:
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds values of type {values.dtype}, which cannot be clustered. "
            "Save an array of real numbers."
        )
    if values.ndim == 0 or values.size == 0:
        raise InputError(
            f"{path} has no rows to cluster: its shape is {values.shape}. "
            "Save an array with a row for each sample and a column for each feature."
        )
    return values


def array_dataset(
    values: np.ndarray,
    n_available: int,
    path: Path,
    options: Options,
    keys: list[str] | None = None,
) -> Dataset:
    """Each image of a stack is a row, and a flat array is one feature."""
    n_rows = rows_to_take(options.n_samples, n_available, path)
    X = values[:n_rows].reshape(n_rows, -1)
    width, source = X.shape[1], str(path)
    names = [f"x{place}" for place in range(width)]
    data = Dataset(X, None, source, ColumnChoice(None, range(width), width), names)
    if any(each is not None for each in (options.labels, options.columns, options.exclude)):
        index = Index(names)
        if isinstance(options.labels, str | int) and (found := index.find(options.labels)):
            data.y = as_labels(X[:, found], f"Column {options.labels} of {path}")
            data.left_out[names[found[0]]] = "the labels"
        elif options.labels is not None:
            y = labels_from_file(options.labels, [n_available, n_rows], path, keys)
            data.y = one_for_each_row(y, options.labels, n_rows, n_available, path)
        _choose_columns(data, index, options)
    shape = values.shape[1:3] if values.shape[3:] == (1,) else values.shape[1:]
    if data.X is X and (len(shape) == 2 or shape[2:] in ((3,), (4,))):
        data.image_shape = shape
    return data


def _choose_columns(data: Dataset, index: Index, options: Options) -> None:
    width = data.choice.width
    asked, excluded = index.choose(options.columns, options.exclude, False, data.source)
    for place in excluded:
        data.left_out[index.names[place]] = "excluded"
    places = [place for place in asked or range(width) if index.names[place] not in data.left_out]
    if not places:
        raise InputError(f"No column of {data.source} is left to cluster. Exclude fewer.")
    if places != list(range(width)):
        if places == list(range(places[0], places[-1] + 1)):  # A slice copies nothing.
            data.X = data.X[:, places[0] : places[-1] + 1]
        else:
            data.X = map_blocks(lambda block, _: block[:, places], data.X)
        data.choice = ColumnChoice(None, places, width)
        data.columns = [index.names[place] for place in places]

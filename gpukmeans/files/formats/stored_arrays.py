"""What the reader of an array format gives: one array, or several named ones."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, is_sparse
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.limits import MAX_SPARSE_SIDE
from gpukmeans.files.sniff import blaming
from gpukmeans.support.wording import quote, show_shape, some


class StoredArray(NamedTuple):
    """An array as a file holds it.

    Attributes:
        values: a NumPy, Dask or sparse array, with the samples along its first axis.
        n_available: how many samples the file has, if the reader may have taken only the first.
        files: for a folder, the relative path of each available sample.
        notes: sentences about the reading, for the user to check.
        names: those of the columns.
        row_names: what says which sample is which, under its heading.
        y: the class of each sample.
    """

    values: Array
    n_available: int | None = None
    files: Sequence[Path] = ()
    notes: Sequence[str] = ()
    names: list[str] | None = None
    row_names: Mapping[str, np.ndarray] = {}
    y: np.ndarray | None = None


class Variable(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    numeric: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def n_axes(self) -> int:
        return sum(size > 1 for size in self.shape)


class Archive:
    """Lists its variables from their headers, and loads only the one that is asked for."""

    has_samples_first = True
    """Whether the format's users always put the samples along the first axis."""
    label_prefixes: tuple[str, ...] = ("",)
    """The groups in which the labels that a user names are looked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.n_bytes = path.stat().st_size
        self.variables = self._list()

    def load(self, name: str) -> np.ndarray:
        if name not in self.variables:
            raise InputError(
                f"{self.path} has no variable {quote(name)}. Name one of {self.contents()}."
            )
        if not self.variables[name].size:
            raise InputError(f"{self.path} has nothing in {name}. Name one of {self.contents()}.")
        return self._load(name)

    def stored(self, name: str) -> StoredArray:
        """The variable, with whatever the file says of its rows and columns."""
        return StoredArray(self.load(name))

    def only_data(self) -> str:
        """The one array that could be the data. A matrix outranks vectors and single numbers."""
        numeric = {
            name: each for name, each in self.variables.items() if each.numeric and each.size
        }
        if not numeric:
            raise InputError(
                f"{self.path} holds no array of numbers: it has {self.contents()}. "
                "Save the data as a plain matrix."
            )
        n_axes = min(2, max(each.n_axes for each in numeric.values()))
        name, *others = (name for name, each in numeric.items() if each.n_axes >= n_axes)
        if others:
            raise InputError(
                f"{self.path} holds several arrays: {self.contents()}. Choose one with ",
                Parameter("variable"),
                ".",
            )
        return name

    def contents(self) -> str:
        each = (
            f"{name} ({show_shape(variable.shape) if variable.numeric else variable.kind})"
            for name, variable in self.variables.items()
            if variable.size
        )
        return some(each, 20) or "nothing"

    def _list(self) -> dict[str, Variable]:
        raise NotImplementedError

    def _load(self, name: str) -> np.ndarray:
        raise NotImplementedError


def checked_array(values: Array, path: Path) -> Array:
    """The array, if it can be clustered. A sparse one comes back as CSR."""
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds values of type {values.dtype}, which cannot be clustered. "
            "Save an array of real numbers."
        )
    if values.ndim == 0 or 0 in values.shape:
        raise InputError(
            f"{path} has no rows to cluster: its shape is {values.shape}. "
            "Save an array with a row for each sample and a column for each feature."
        )
    return _checked_sparse(values, path) if is_sparse(values) else values


def _checked_sparse(matrix: Array, path: Path) -> Array:
    from scipy.sparse import csr_array

    if max(matrix.shape) > max(matrix.nnz, MAX_SPARSE_SIDE):
        raise InputError(
            f"{path} claims {show_shape(matrix.shape)} cells, but has values for only "
            f"{matrix.nnz:,}. Number its rows and columns without gaps."
        )
    with blaming(path, "its sparse matrix is not valid"):
        if hasattr(matrix, "check_format"):  # Compiled code trusts the indices.
            matrix.check_format()
        rows = csr_array(matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix)
    rows.sum_duplicates()
    return rows

"""What the reader of an array format gives: one array, or several named ones."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.support.wording import quote, show_shape, some


class StoredArray(NamedTuple):
    """An array as a file holds it.

    Attributes:
        values: a NumPy or Dask array, with the samples along its first axis.
        n_available: how many samples the file has, if the reader may have taken only the first.
        files: for a folder, the relative path of each available sample.
        notes: sentences about the reading, for the user to check.
    """

    values: Array
    n_available: int | None = None
    files: Sequence[Path] = ()
    notes: Sequence[str] = ()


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

    has_samples_first = False
    """Whether the format's users always put the samples along the first axis."""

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

"""Zarr and .npy as Dask arrays, whose chunks are read by whoever works on them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from gpukmeans.core.arrays import to_host
from gpukmeans.errors import InputError
from gpukmeans.files.arrays import array_dataset, checked_array
from gpukmeans.files.blocks import stretch_rows
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.files.npy import read_npy
from gpukmeans.files.sniff import damaged
from gpukmeans.support.dask_client import check_workers
from gpukmeans.support.wording import quote, some


def from_stored_array(path: Path, kind: str, options: Options) -> Dataset:
    if kind == "zarr":
        opener: Callable[[Path], Any] = partial(_open_zarr, variable=options.variable)
    else:
        opener = read_npy
    values: Any = checked_array(opener(path), path)
    check_workers(["zarr"] * (kind == "zarr"), [path])
    size = stretch_rows(values.size // values.shape[0])
    if kind == "zarr":  # A stored chunk is unpacked whole, so it should be read only once.
        size = max(size // values.chunks[0], 1) * values.chunks[0]
    stored = _Stored(opener, path.resolve(), values)
    chunks, meta = (size, *values.shape[1:]), np.empty((0,) * values.ndim, stored.dtype)
    lazy = da.from_array(stored, chunks, name=False, fancy=False, meta=meta)
    data = array_dataset(lazy, len(lazy), path, options)
    data.y = None if data.y is None else to_host(data.y)
    return data


class _Stored:
    """What travels to a worker: the path, and none of the values."""

    def __init__(self, opener: Callable[[Path], Any], path: Path, values: Any) -> None:
        self._opener, self._path = opener, path
        self.shape, self.ndim = values.shape, values.ndim
        self.dtype = values.dtype.newbyteorder("=")

    def __getitem__(self, key: Any) -> np.ndarray:
        values = self._opener(self._path)
        try:
            return np.array(values[key], self.dtype, order="C")
        except (RuntimeError, ValueError) as error:
            raise damaged(self._path, f"a chunk cannot be read ({error!s:.100})") from None


def _open_zarr(path: Path, variable: str | None) -> Any:
    import zarr

    try:
        found = zarr.open(path, mode="r")
        if isinstance(found, zarr.Array):
            arrays = {path.name: found}
        else:
            members = found.members(max_depth=None)
            arrays = {name: each for name, each in members if isinstance(each, zarr.Array)}
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, f"its metadata cannot be read ({error!s:.100})") from None
    tables = [name for name, each in arrays.items() if each.ndim > 1] or list(arrays)
    if (name := variable or (tables[0] if len(tables) == 1 else None)) not in arrays:
        held = some(map(quote, sorted(arrays))) if arrays else "no array"
        raise InputError(f"{path} holds {held}. Name an array with --variable.")
    return arrays[name]

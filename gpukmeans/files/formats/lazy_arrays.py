"""Zarr and .npy as Dask arrays, whose chunks are read by whoever works on them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.blocks import chunk_rows
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.npy import read_npy
from gpukmeans.files.formats.stored_arrays import StoredArray, checked_array
from gpukmeans.files.sniff import blaming
from gpukmeans.support.dask_client import check_workers, require_dask
from gpukmeans.support.wording import quote, some


def open_npy(path: Path, _options: Options) -> StoredArray:
    return _as_dask(read_npy, path)


def open_zarr(path: Path, options: Options) -> StoredArray:
    return _as_dask(partial(_zarr_array, variable=options.variable), path, "zarr")


def _as_dask(opener: Callable[[Path], Any], path: Path, *packages: str) -> StoredArray:
    require_dask(f"Reading {path} in chunks", *packages)
    import dask.array as da

    values = checked_array(opener(path), path)
    check_workers(packages, [path])
    n_rows = chunk_rows(values.size // values.shape[0])
    # A stored chunk is unpacked whole, so it is read only once. Uneven ones have no one size.
    with suppress(AttributeError, NotImplementedError):
        n_rows = max(n_rows // values.chunks[0], 1) * values.chunks[0]
    source = _ArrayOnDisk(opener, path.resolve(), values)
    chunks, meta = (n_rows, *values.shape[1:]), np.empty((0,) * values.ndim, source.dtype)
    return StoredArray(da.from_array(source, chunks, name=False, fancy=False, meta=meta))


class _ArrayOnDisk:
    """What travels to a worker: the path, and none of the values."""

    def __init__(self, opener: Callable[[Path], Any], path: Path, values: Any) -> None:
        self._opener, self._path = opener, path
        self.shape, self.ndim = values.shape, values.ndim
        self.dtype = values.dtype.newbyteorder("=")

    def __getitem__(self, key: Any) -> np.ndarray:
        values = self._opener(self._path)
        with blaming(self._path, "a chunk cannot be read"):
            return np.array(values[key], self.dtype, order="C")


def _zarr_array(path: Path, variable: str | None) -> Any:
    import zarr

    with blaming(path, "its metadata cannot be read"):
        found = zarr.open(path, mode="r")
        if isinstance(found, zarr.Array):
            arrays = {path.name: found}
        else:
            members = found.members(max_depth=None)
            arrays = {name: each for name, each in members if isinstance(each, zarr.Array)}
    tables = [name for name, each in arrays.items() if each.ndim > 1] or list(arrays)
    if (name := variable or (tables[0] if len(tables) == 1 else None)) not in arrays:
        held = some(map(quote, sorted(arrays))) if arrays else "no array"
        raise InputError(f"{path} holds {held}. Name an array with ", Parameter("variable"), ".")
    return arrays[name]

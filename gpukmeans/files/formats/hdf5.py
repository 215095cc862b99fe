"""HDF5, read by h5py: plain datasets, and the matrices of AnnData, Cell Ranger and loom."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.blocks import MOST_BYTES_IN_MEMORY
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray, Variable
from gpukmeans.files.limits import MAX_DEFLATE_RATIO, check_size
from gpukmeans.files.sniff import blaming, too_short

_SPARSE_PARTS = ("data", "indices", "indptr")


def open_hdf5(path: Path, _options: Options) -> Archive:
    return _Hdf5(path)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with blaming(path, "its variables cannot be read"), h5py.File(path, "r") as file:
        yield file


def _items_of(file: Any) -> dict[str, Any]:
    """The groups and datasets by name, less any whose values lie in another file."""
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)  # This follows no links.
    return {
        name: item
        for name, item in items.items()
        if isinstance(item, h5py.Group) or not (item.external or item.is_virtual)
    }


class _Hdf5(Archive):
    label_prefixes = ("", "obs/", "col_attrs/")

    def only_data(self) -> str:
        is_annotated = any(name.startswith("obs") for name in self.variables)
        return "X" if is_annotated and "X" in self.variables else super().only_data()

    def stored(self, name: str) -> StoredArray:
        """These three formats all have a row for each cell, and a column for each gene."""
        values, parent = self.load(name), name.rpartition("/")[0]
        with opened(self.path) as file:
            items = _items_of(file)
            if name == "matrix" and "col_attrs" in items:
                values, rows, columns = values.T, ["col_attrs/CellID"], ["row_attrs/Gene"]
            else:
                obs, var = (items.get(at, file).attrs for at in ("obs", "var"))
                rows = [f"obs/{obs.get('_index')}", f"{name}/barcodes"]
                columns = [f"{name}/features/name", f"{name}/gene_names"]
                columns += [f"var/{var.get('_index')}"] * (parent in ("", "layers"))
        cells, genes = (
            next((self.load(at) for at in names if self._has_shape(at, size)), None)
            for names, size in zip((rows, columns), (*values.shape, 0), strict=False)
        )
        row_names = {} if cells is None else {"cell": cells.astype(str).astype(object)}
        names = None if genes is None else genes.astype(str).tolist()
        return StoredArray(values, names=names, row_names=row_names)

    def _has_shape(self, name: str, size: int) -> bool:
        return name in self.variables and self.variables[name].shape == (size,)

    def _list(self) -> dict[str, Variable]:
        variables: dict[str, Variable] = {}
        with opened(self.path) as file:
            for name, item in (items := _items_of(file)).items():
                if "pandas_type" in item.attrs:
                    raise InputError(f"{self.path} is a pandas store. Save it with to_parquet.")
                if isinstance(item, h5py.Dataset):
                    kind = item.dtype
                    variables[name] = Variable(item.shape or (), str(kind), kind.kind in "biuf")
                elif all(f"{name}/{part}" in items for part in _SPARSE_PARTS):
                    variables[name] = Variable(_sparse_layout(item)[0], "sparse", True)
                elif inner := items.get(f"{name}/codes") or items.get(f"{name}/values"):
                    variables[name] = Variable(inner.shape, "categories", False)
        return variables

    def _load(self, name: str) -> Any:
        with opened(self.path) as file:
            items = _items_of(file)
            if self.variables[name].kind == "sparse":
                from scipy.sparse import csc_array, csr_array

                shape, by_rows = _sparse_layout(items[name])
                parts = tuple(self._values(items[f"{name}/{part}"]) for part in _SPARSE_PARTS)
                return (csr_array if by_rows else csc_array)(parts, shape)
            if codes := items.get(f"{name}/codes"):  # The code -1 stands for no category.
                levels = self._values(items[f"{name}/categories"]).astype(str)
                return np.append(levels, "")[self._values(codes)]
            return self._values(items.get(f"{name}/values") or items[name])

    def _values(self, item: Any) -> np.ndarray:
        check_size(self.path, item.shape, item.dtype.itemsize)
        if item.nbytes > max(MAX_DEFLATE_RATIO * self.n_bytes, MOST_BYTES_IN_MEMORY):
            raise too_short(self.path, item.shape)
        if h5py.check_string_dtype(item.dtype):
            return np.array(item.asstr("utf-8", "replace")[()], str)
        values = np.asarray(item[()])
        # netCDF declares its code for a missing value.
        if "_FillValue" in item.attrs and (gaps := values == item.attrs["_FillValue"]).any():
            return np.where(gaps, np.float32("nan"), values)
        return values


def _sparse_layout(group: Any) -> tuple[tuple[int, ...], bool]:
    """The shape, and whether it is stored by rows. Cell Ranger has its cells in the columns."""
    attrs = {name.removeprefix("h5sparse_"): value for name, value in group.attrs.items()}
    if "shape" not in attrs:
        return tuple(map(int, group["shape"][:2][::-1])), True
    return tuple(map(int, attrs["shape"])), "csr" in str(attrs.get("encoding-type") or attrs)

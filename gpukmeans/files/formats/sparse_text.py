"""Sparse matrices as text: Matrix Market, read by SciPy, and svmlight, read by scikit-learn."""

import importlib.util
import re
import shutil
from gzip import GzipFile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.files.columns import ColumnChoice
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.stored_arrays import StoredArray, checked_array
from gpukmeans.files.limits import check_size
from gpukmeans.files.sniff import blaming, damaged, open_unzipped, signature_of, too_short


def open_matrix_market(path: Path, options: Options) -> StoredArray:
    from scipy.io import mminfo, mmread

    with blaming(path, "it is not valid Matrix Market"), TemporaryDirectory() as folder:
        plain = _safe_for_scipy(path, Path(folder, "matrix"))
        if (n_entries := mminfo(plain)[2]) > 2 * plain.stat().st_size:
            raise too_short(path, (n_entries,))
        check_size(path, (n_entries,), 16)
        values = mmread(plain)
    hint = "Cell Ranger puts genes in the rows. To cluster cells, give "
    is_genes = any(path.parent.glob("barcodes.tsv*")) and not options.transpose
    return StoredArray(values, notes=[Message(hint, Parameter("transpose", True), ".")] * is_genes)


def _safe_for_scipy(path: Path, spare: Path) -> Path:
    """SciPy crashes on a stream that fails, on a zero byte and on a last line with no end."""
    with open_unzipped(path) as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            if b"\0" in block:
                raise damaged(path, "it is not all text")
        if block.endswith(b"\n") and not isinstance(file, GzipFile):
            return path
        file.seek(0)
        with spare.open("wb") as copy:
            shutil.copyfileobj(file, copy)
            copy.write(b"\n")
    return spare


def open_svmlight(path: Path, options: Options) -> StoredArray:
    """The columns are named by their indices, since a file need not use the first or the last."""
    if not importlib.util.find_spec("sklearn"):
        raise InputError(f'Reading {path} needs an extra: pip install "gpukmeans[svmlight]"')
    from sklearn.datasets import load_svmlight_file

    multilabel = bool(re.search(rb"(?m)^([^\s#]*,|[ \t]*\d+:)", signature_of(path).head))
    with blaming(path, "it is not valid svmlight"), open_unzipped(path) as file:
        X, y = load_svmlight_file(file, zero_based=True, multilabel=multilabel)
    X = checked_array(X, path)
    first, end = int(X.indices.min(initial=1)), X.shape[1]
    if isinstance(fitted := options.columns, ColumnChoice) and not options.transpose:
        first = 0 if "0" in (fitted.names or ()) else first
        end = max(end, fitted.width + (first if fitted.names is None else 1))
    X.indices -= first
    X = type(X)((X.data, X.indices, X.indptr), (X.shape[0], end - first))
    # Targets with fractions are measurements, as in a regression.
    are_classes = not multilabel and 1 < len(np.unique(y)) <= len(y) / 2 and not (y % 1).any()
    names = [*map(str, range(first, end))]
    return StoredArray(X, names=names, y=y.astype(np.int64) if are_classes else None)

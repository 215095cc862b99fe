"""Each format, from the file to rows in memory, beside the library that one would use for it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow.json
import pyarrow.parquet
import scipy.io
import scipy.io.arff
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import gpukmeans
from bench.race import Problem, Race


def read_matrix_market(problem: Problem) -> Race:
    scipy.io.mmwrite("X.mtx", problem.X)
    return _race("X.mtx", "SciPy", lambda: scipy.io.mmread("X.mtx").tocsr())


def read_sparse_npz(problem: Problem) -> Race:
    scipy.sparse.save_npz("X.npz", problem.X)
    return _race("X.npz", "SciPy", lambda: scipy.sparse.load_npz("X.npz"))


def read_svmlight(problem: Problem) -> Race:
    X = scipy.sparse.csr_matrix(problem.X.tocoo())
    dump_svmlight_file(X, np.zeros(X.shape[0]), "X.svm")
    return _race("X.svm", "scikit-learn", lambda: load_svmlight_file("X.svm")[0])


def read_arff(problem: Problem) -> Race:
    attributes = "".join(f"@attribute c{at} real\n" for at in range(problem.X.shape[1]))
    header = f"@relation X\n{attributes}@data"
    np.savetxt("X.arff", problem.X, "%g", ",", header=header, comments="")
    return _race("X.arff", "SciPy", lambda: scipy.io.arff.loadarff("X.arff")[0].view(float))


def read_word_vectors(problem: Problem) -> Race:
    frame = pd.DataFrame(problem.X).rename(index="w{}".format)
    frame.to_csv("X.txt", sep=" ", header=False, float_format="%.5f")
    options = {"sep": " ", "header": None, "index_col": 0, "quoting": 3}
    return _race("X.txt", "pandas", lambda: pd.read_csv("X.txt", **options).to_numpy("f4"))


def read_hdf5(problem: Problem) -> Race:
    with h5py.File("X.h5", "w") as file:
        file["X"] = problem.X
    return _race("X.h5", "h5py", lambda: h5py.File("X.h5")["X"][()])


def read_json_lines(problem: Problem) -> Race:
    _vectors(problem).to_json("X.jsonl", orient="records", lines=True)
    return _race("X.jsonl", "pyarrow", lambda: _items(pyarrow.json.read_json("X.jsonl")))


def read_parquet_vectors(problem: Problem) -> Race:
    pd.DataFrame({"v": list(problem.X)}).to_parquet("X.parquet")
    return _race("X.parquet", "pyarrow", lambda: _items(pyarrow.parquet.read_table("X.parquet")))


def read_vectors_in_cells(problem: Problem) -> Race:
    _vectors(problem).to_csv("X.csv")
    return _race("X.csv", "pandas", lambda: np.array([*map(json.loads, pd.read_csv("X.csv").v)]))


def read_wide_csv(problem: Problem) -> Race:
    for name, X in ("wide.csv", problem.X.T), ("tall.csv", problem.X):
        pd.DataFrame(X.round(2)).add_prefix("c").to_csv(name, index=False)
    return _race("wide.csv", "its transpose", lambda: gpukmeans.read("tall.csv").X)


def _vectors(problem: Problem) -> pd.DataFrame:
    return pd.DataFrame({"v": problem.X.astype(float).round(5).tolist()})


def _items(table: Any) -> np.ndarray:
    return table["v"].combine_chunks().flatten().to_numpy()


def _race(name: str, peer: str, read: Callable[[], Any]) -> Race:
    return Race(
        lambda: gpukmeans.read(Path(name)).X,
        {peer: lambda: read},
        lambda X: {"total": abs(X).sum(dtype=np.float64)},
    )

"""Each format gives the rows that were written, and a mangled copy gives one clear error."""

import gzip
import json
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from gpukmeans import InputError, KMeans, Prepared, read

RNG = np.random.default_rng(0)
X = RNG.integers(1, 400, (12, 30)) / 4 * (RNG.random((12, 30)) < 0.6)
Y = np.arange(12) % 3
WORDS = ["the", '"', "#", "total", "nan", ",", "1990", 'far"', "é", "%", "mean", "at a@b.c"]


def lines(path, rows):
    path.write_text("\n".join(rows) + "\n", encoding="utf-8", newline="\n")


def joined(row, sep=" "):
    return sep.join(map(str, row))


def arff(path, rows=None):
    header = ["% a note", "@RELATION r", *(f"@attribute 'm {at}' REAL" for at in range(30))]
    rows = rows or [f"{joined(row, ', ')},'c {y}'" for row, y in zip(X, Y, strict=True)]
    lines(path, [*header, "@attribute kind{'c 0','c 1','c 2'}", "", "@data", *rows])


def sparse_arff(path):
    cells = [[f"{at} {row[at]}" for at in np.flatnonzero(row)] for row in X]
    classes = [[f"30 'c {y}'"] * bool(y) for y in Y]
    arff(path, [f"{{{joined(a + b, ',')}}}" for a, b in zip(cells, classes, strict=True)])


def glove(path, first=()):
    lines(path, [*first, *(f"{word} {joined(row)} " for word, row in zip(WORDS, X, strict=True))])


def hdf5(path, **items):
    with h5py.File(path, "w") as file:
        file.update(items)


def h5ad(path, kind="csc"):
    matrix = sparse.coo_array(X).asformat(kind)
    with h5py.File(path, "w") as file:
        file.update({f"X/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")})
        file["X"].attrs.update({"encoding-type": f"{kind}_matrix", "shape": X.shape})
        file.update({"obs/name": WORDS, "obs/kind/codes": Y, "obs/kind/categories": [*"abc"]})
        file.update({"var/gene": [f"g{at}" for at in range(30)], "obsm/X_pca": X[:, :2]})
        file["obs"].attrs["_index"], file["var"].attrs["_index"] = "name", "gene"


def cell_ranger(path):
    matrix = sparse.csc_array(X.T)
    parts = ("data", "indices", "indptr", "shape")
    hdf5(path, **{f"matrix/{part}": getattr(matrix, part) for part in parts})


def ods(path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = (f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in X)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{"".join(rows)}</table:table>')


def records(vectors):
    return [{"text": f"a,\n{at} b", "n": 20 + at * at, "v": v} for at, v in enumerate(vectors)]


def in_cells(vectors):
    return lambda path: pd.DataFrame(records(vectors)).to_csv(path)


WRITERS = {
    "dense.arff": arff,
    "sparse.arff": sparse_arff,
    "sparse.mtx": lambda path: io.mmwrite(path, sparse.coo_array(X)),
    "dense.mtx": lambda path: io.mmwrite(path, X),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_array(X), compressed=False),
    "sparse.svm": lambda path: dump_svmlight_file(X, Y, str(path), zero_based=False, comment="a"),
    "glove.txt": glove,
    "word2vec.txt": lambda path: glove(path, ["12 30"]),
    "a.fvecs": lambda path: np.c_[np.full(12, 30, "i4").view("f4"), X.astype("f4")].tofile(path),
    "a.h5": lambda path: hdf5(path, **{"set/train": X, "y": Y}),
    "a.loom": lambda path: hdf5(path, matrix=X.T, **{"col_attrs/CellID": WORDS}),
    "sparse.h5ad": h5ad,
    "sparse by rows.h5ad": lambda path: h5ad(path, "csr"),
    "sparse.h5": cell_ranger,
    "a.ods": ods,
    "a.jsonl": lambda path: lines(path, map(json.dumps, records(X.tolist()))),
    "lists.jsonl": lambda path: lines(path, map(json.dumps, X.tolist())),
    "mixed.json": lambda path: lines(
        path, [json.dumps([{"n": [1, "a"][y % 2], "v": [*v]} for y, v in zip(Y, X, strict=True)])]
    ),
    "lists.csv": in_cells(X.tolist()),
    "printed.csv": in_cells(X),
    "scalars.csv": in_cells(map(list, X)),
    "bare.csv": in_cells(map(joined, X)),
    "tensor.parquet": lambda path: pq.write_table(
        pa.table({"n": Y, "v": pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(12, 5, 6))}),
        path,
    ),
}


@pytest.fixture
def written(tmp_path):
    def write(name):
        WRITERS[name](tmp_path / name)
        return tmp_path / name

    return write


def rows_of(data):
    return data.X.toarray() if sparse.issparse(data.X) else data.X


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_gives_its_rows(written, name):
    data = read(path := written(name))
    np.testing.assert_array_equal(rows_of(data), X)
    assert sparse.issparse(data.X) == name.startswith("sparse")
    np.testing.assert_array_equal(rows_of(read(path, n_samples=5)), X[:5])
    np.testing.assert_array_equal(rows_of(read(path, transpose=True, n_samples=20)), X.T[:20])
    if path.suffix in (".arff", ".mtx", ".svm", ".txt", ".jsonl"):
        path.write_bytes(gzip.compress(path.read_bytes().replace(b"\n", b"\r\n")))
        np.testing.assert_array_equal(rows_of(read(path)), X)


@pytest.mark.parametrize("name", WRITERS)
def test_a_mangled_copy_is_read_or_refused_clearly(written, name):
    whole, rng = (path := written(name)).read_bytes(), np.random.default_rng(0)
    for at in rng.integers(1, len(whole), 6):
        for content in whole[:at], whole[:at] + b"\0\xff9" + whole[at + 3 :]:
            path.write_bytes(content)
            with suppress(InputError):
                assert 0 < read(path).X.shape[0] <= len(X)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("word2vec.txt", b"12 30", b"13 30", "12 words, but declares 13"),
        ("glove.txt", b"total ", b"total 1.5 ", "word 4 does not have 30"),
        ("dense.arff", b"'c 2'\n", b"'c 2',1\n", "line 38 does not have its 31"),
        ("sparse.arff", b"30 'c 1'", b"31 'c 1'", "line 37 is not a sparse row"),
        ("sparse.mtx", b"12 30 ", b"12 30 9999999", "more than it holds"),
        ("sparse.mtx", b"12 30 ", b"999999999 30 ", "has values for only"),
        ("sparse.mtx", b"%%Matrix", b"%", "not a Matrix Market file"),
        ("sparse.svm", b" 30:", b" 999999999:", "has values for only"),
        ("a.fvecs", b"\x1e\0\0\0", b"\x1f\0\0\0", "whole number of vectors"),
        ("lists.csv", b'4 b",36,"[', b'4 b",36,"[1, ', "different lengths in column 'v'"),
        ("printed.csv", b"[", b"[1 ... ", "cut short"),
    ],
)
def test_what_a_file_states_is_checked(written, name, old, new, message):
    path = written(name)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        read(path)


def test_sparse_indices_are_checked_before_compiled_code_sees_them(tmp_path):
    parts = {"data": [1.0], "indices": [7], "indptr": [0, 1, 1]}
    np.savez(tmp_path / "a.npz", format="csc", shape=(2, 2), **parts)
    with pytest.raises(InputError, match="sparse matrix is not valid"):
        read(tmp_path / "a.npz")


def test_an_hdf5_dataset_cannot_claim_more_than_its_file_could_hold(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", (10**7, 100), "f8", chunks=True)
    with pytest.raises(InputError, match="promises 10,000,000 x 100"):
        read(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"ARROW1\0\0", "Feather"),
        (gzip.compress(b"X\n\0\0\0\3", mtime=0), "R data"),
        (b"2 3\nthe \0\0\x80?", "word2vec's binary"),
        (gzip.compress(b"PAR1", mtime=0), "Parquet file, compressed"),
        (bytes(range(1, 99)) + bytes(9), "binary data"),
        (b"It was a dark, stormy night.\nThe rain fell in 3 long, cold, grey waves\n", "free text"),
    ],
)
def test_other_formats_are_refused_by_name(tmp_path, content, name):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(InputError, match=name):
        read(tmp_path / "a.dat")


def test_names_and_classes_are_as_declared(written):
    for data in read(written("dense.arff")), read(written("sparse.arff")):
        assert (data.columns[1], data.y.tolist()) == ("m 1", [f"c {y}" for y in Y])
    assert read(written("sparse.svm")).y.tolist() == Y.tolist()
    assert read(written("glove.txt")).identifiers["word"].tolist() == WORDS
    cells = read(written("sparse.h5ad"), labels="kind", columns="g3,g1")
    assert (cells.identifiers["cell"].tolist(), cells.y.tolist()) == (WORDS, [*"abc"] * 4)
    np.testing.assert_array_equal(rows_of(cells), X[:, [3, 1]])


def test_a_nominal_attribute_of_numbers_is_no_measurement(tmp_path):
    header = ["@relation r", "@attribute a {total,1,2}", "@attribute b {3,4}", "@attribute c real"]
    lines(tmp_path / "a.arff", [*header, "@data", "1,3,.5", "total,4,9 % a note", "2 3 ?"])
    data = read(tmp_path / "a.arff")
    assert (data.columns, data.kept.tolist()) == (["c"], [True, True, False])
    assert read(tmp_path / "a.arff", columns="b").levels == {"b": ["3", "4"]}


@pytest.mark.parametrize("first", [0, 1])
def test_a_later_svmlight_file_need_not_use_the_first_or_last_column(tmp_path, first):
    lines(tmp_path / "a", [f"1 {first}:1 3:2", "1 2:5"])
    lines(tmp_path / "b", ["1 2:5"])
    model = Prepared(KMeans(2)).fit(read(tmp_path / "a"))
    assert model.read(tmp_path / "b").X.toarray().tolist() == [[0] * (2 - first) + [5, 0]]


def test_a_folder_of_shards(tmp_path):
    for name, rows in {"p2": X[:5].astype("f4"), "p9": X[:0], "p10": X[5:]}.items():
        np.save(tmp_path / name, rows)
    np.testing.assert_array_equal(read(tmp_path).X, X, strict=True)
    np.testing.assert_array_equal(read(tmp_path, n_samples=7).X, X[:7])
    np.save(tmp_path / "y", Y)
    with pytest.raises(InputError, match=r"y\.npy is 12, but p2\.npy is 5 x 30"):
        read(tmp_path)
    (rows := tmp_path / "rows").mkdir()
    for at in range(2):
        np.save(rows / f"{at}", X[at])
    assert read(rows).identifiers["file"].tolist() == ["0.npy", "1.npy"]


@pytest.mark.parametrize("lazy", [False, True])
def test_parquet_is_believed_and_an_unused_column_never_matters(tmp_path, lazy):
    frame = pd.DataFrame({"a": X[:, 0], "v": list(X[:, 1:3].astype("f4"))}).astype({"a": "f4"})
    table = pa.table(frame.set_index(pd.Index(Y * 7, name="__null_dask_index__")))
    others = {
        "map": pa.array([[("k", 1)]] * 12, pa.map_(pa.string(), pa.int8())),
        "name": pa.array([b"Ren\xe9"] * 12).view(pa.string()),
        "nothing": pa.nulls(12),
    }
    for name, cells in others.items():
        table = table.append_column(name, cells)
    pq.write_table(table, tmp_path / "a.parquet")
    whole = (tmp_path / "a.parquet").read_bytes()
    (tmp_path / "a.parquet").write_bytes(whole.replace(b"nothing", b"n\xf6th\xefng"))
    data = read(tmp_path / "a.parquet", lazy=lazy)
    np.testing.assert_array_equal(np.asarray(data.X), X[:, :3].astype("f4"), strict=True)
    assert str(np.asarray(data.identifiers["name"])[0]) == "Ren\ufffd"
    pd.DataFrame({"a": 0.5, "v": [[1.0, 2]] * 11_000 + [[]]}).to_parquet(tmp_path / "b.parquet")
    assert read(tmp_path / "b.parquet", exclude="v", lazy=lazy).columns == ["a"]

import gc
import gzip
import io
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files import read
from gpukmeans.files.formats import delimited

PLAIN = "name,mass,size\nAnn,1234.5,3\nBob,-2.25,4\nCy,7.0,9\n"
VALUES = [[1234.5, 3], [-2.25, 4], [7, 9]]
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return write_and_read


SAME = {
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "aligned": PLAIN.replace(",", "   "),
    "padded": PLAIN.replace(",", ", ").replace("7.0", '"7.0"'),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": PLAIN.replace("1234.5", '"$1,234.50"'),
    "brackets": PLAIN.replace("-2.25", "(2.25)"),
    "units": "name,mass,size\nAnn,1234.5 kg,3\nBob,\u22122.25 kg,4\nCy,7 kg,9",
    "bare CR": PLAIN.replace("\n", "\r"),
    "blank rows": PLAIN.replace("\n", "\r\n\r\n") + ",,\n  \n",
    "titles": f"Report, 2024\n\n# made by hand\nWeights,,\n{PLAIN}# the end\n",
    "units row": PLAIN.replace("size\n", "size\n,kg,cm\n"),
    "sep line": f"sep=;\n{EUROPEAN}",
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "line break in a cell": PLAIN.replace("Bob", '"B\no,b"'),
    "totals": f"{PLAIN}Total,1239.25,16\n",
    "closing statistics": f"{PLAIN}Mean,413,5\nSD,711,3\nMax,1234.5,9\n",
    "settings": f"Device,UV-1800,\nPoints,3,\n,,\n{PLAIN}",
    "long comments": "# key: value\n" * 300 + PLAIN,
    "footnotes": f"{PLAIN}\nSource: a survey\nNote: in grams,,\n",
    "Fortran": PLAIN.replace("1234.5", "1.2345D+03"),
    "reais": EUROPEAN.replace("1234", "R$ 1.234"),
    "pounds": "name,mass,size\nAnn,£1234.5,3\nBob,-£2.25,4\nCy,£7,9".encode("cp1252"),
    "UTF-16 without a BOM": PLAIN.encode("utf-16-le"),
    "R's row names": PLAIN.replace("name,", ""),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_table_reads_alike_however_it_was_saved(table, kind):
    data = table(SAME[kind])
    assert (data.X.tolist(), data.columns) == (VALUES, ["mass", "size"])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1.5\n2.5\n", [[1.5], [2.5]]),
        ("height\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("1,5;2\n3,5;4\n", [[1.5, 2], [3.5, 4]]),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("  1  2\n 30  4\n", [[1, 2], [30, 4]]),
        ("# a b\n1 2\n3 4\n", [[1, 2], [3, 4]]),
        ("NA,2\n3,4\n", [[3, 2], [3, 4]]),
        ("#f00,1,2\n#0f0,3,5\n", [[1, 2], [3, 5]]),
        (",0,1\n0,.5,1.5\n1,2.5,3.5\n", [[0.5, 1.5], [2.5, 3.5]]),
        ("land,2019,2020\na,1,2\nb,3,5\nc,2,7\n", [[1, 2], [3, 5], [2, 7]]),
        ("a;b\n1.234;0,5\n2.000;1\n", [[1234, 0.5], [2000, 1]]),
        ('a,b\n"1,234",0.5\n"2,000",1\n', [[1234, 0.5], [2000, 1]]),
        ("a,b\n1.234,5\n2.000,1\n", [[1.234, 5], [2, 1]]),
        ("name,a\nAnn,5\nBob,3\nMax,4\n", [[5], [3], [4]]),
        ("name,a\nAnn,5\nMax,4\nMean,4.5\n", [[5], [4]]),
        ("gene,1,2\nx,3,7\ny,5,4\n", [[3, 7], [5, 4]]),
        ("Country,2019\nx,3\ny,5\n", [[3], [5]]),
        ("x,1,2,3\ny,4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("400nm,500nm\n1,7\n3,4\n", [[1, 7], [3, 4]]),
        (",0,1,2\n0,3,1,4\n1,5,9,2\n0,6,5,3\n", [[3, 1, 4], [5, 9, 2], [6, 5, 3]]),
        ("Device,UV\nPoints,2\n\nnm,Abs\n400,1\n450,3\n500,2\n", [[400, 1], [450, 3], [500, 2]]),
        ("12,5\n3,05\n", [[12.5], [3.05]]),
        ("a,b\n$5.50,1\n $ -  ,3\n", [[5.5, 1], [0, 3]]),
        ("2 2\n5.5 3 1\n4.5 2 0\n", [[5.5, 3, 1], [4.5, 2, 0]]),
        ("1.5,2024-01-01 12:30\n2.5,2024-01-01 12:40\n", [[1.5], [2.5]]),
        ('// export\n{"a": 1.5, "b": {"c": 2}}\n{"a": 3, "b": {"c": 7}}\n', [[1.5, 2], [3, 7]]),
        ("firm,a\nBP,5\nTotal,3\nEni,4\n", [[5], [3], [4]]),
    ],
)
def test_no_row_is_lost_or_misread(table, text, values):
    assert table(text).X.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,oops\n5,6\n", r"'oops' in row 2 \(line 4\), column 'b'"),
        ("1,oops\n3,4\n5,6\n", "'oops' in row 1"),
        ("x,oops\nx,4\ny,6\n", "'oops' in row 1"),
        ("a,b,c\nND,ND,4\n1,2,3\n4,5,6\n", "'ND' in row 1"),
        ("a,b\n1,2\n3,inf\n", "'inf' in row 2"),
        ("a,b\n1,2\n3,4\n5\n", "1 cell on line 4"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "3 cells on line 3"),
        ('a,b\n1,x\n2,"y\n3,z\n', "never closed.*line 3"),
        ('a,b\n"1,234",1\n"2,500",2\n', r"decimal='\.' or decimal=','"),
        ("a;b\n1.234;1\n2.500;2\n", r"decimal='\.' or decimal=','"),
        ("0,1,2\n3,1,4\n0,5,1\n", "header=True or header=False"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "no column of measurements"),
        ("\n \n", "no rows"),
        (b"\x80\x04\x95", "pickle"),
    ],
)
def test_a_fault_is_named_with_its_place(table, text, message):
    with pytest.raises(InputError, match=rf"table\.csv .*{message}"):
        table(text)


def test_options_settle_each_choice(table):
    assert table("a;b\n1.234;1\n", decimal=",").X.tolist() == [[1234, 1]]
    assert table("0,1,2\n3,1,4\n", header=True).columns == ["0", "1", "2"]
    assert len(table("0,1,2\n3,1,4\n", header=False).X) == 2
    assert table("1:2\n3:4\n", sep=":").X.shape == (2, 2)
    assert table("вес,b\n1,2\n".encode("koi8-r"), encoding="koi8-r").columns == ["вес", "b"]
    assert table(PLAIN, columns="SIZE,2", n_samples=2).X.tolist() == [[3, 1234.5], [4, -2.25]]
    assert table(PLAIN, exclude=["mass"], labels="name").y.tolist() == ["Ann", "Bob", "Cy"]
    with pytest.raises(InputError, match=r"no column 'mas'.*'mass'"):
        table(PLAIN, columns="mas")


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Zürich Köln Málaga", "cp1252"),
        ("北京 天津 河北", "gbk"),
        ("Lië 東京 ✅", "utf-8"),
        ("Москва", "utf-8"),
        ("Αθήνα Πάτρα", "utf-8"),
        ("ÀÉÎÕÜ éàèù 5€", "utf-8"),
        ("Москва Казань Самара", "cp1251"),
        ("Łódź Gdańsk Wrocław", "cp1250"),
        ("東京 さいたま 名古屋", "cp932"),
        ("서울 부산 대구", "cp949"),
    ],
)
def test_encodings_are_guessed_even_far_into_a_file(table, names, encoding):
    text = "town,a\n" + "x,1.5\n" * 60_000 + "".join(f"{name},2\n" for name in names.split() * 20)
    data = table(text.encode(encoding))
    assert data.identifiers["town"].tolist()[-len(names.split()) :] == names.split()
    assert ("Guessed" in " ".join(data.notes)) == (encoding != "utf-8")


def test_ids_and_labels_are_not_features_and_measurements_are(table):
    rng = np.random.default_rng(0)
    distinct = rng.choice(1000, 20, replace=False)
    ids = {"store_id": distinct % 3, "n": range(20), "agent": [f"{i:04}" for i in distinct]}
    ids |= dict.fromkeys(["userid", "Kundennummer", "Subject"], distinct)
    ids["date"] = 20240101 + distinct % 28
    measured = {
        **dict.fromkeys(["NO2", "SNR", "lipid", "sales to date"], distinct),
        "paid": distinct,
        "mass index": distinct,
        "ID (mm)": distinct / 7,
        "y": distinct % 2,
    }
    data = table(pd.DataFrame({**ids, **measured, "label": distinct % 2}).to_csv())
    assert data.columns == list(measured)
    assert list(data.left_out) == ["column 1", *ids, "label"]
    assert data.y.tolist() == list(distinct % 2)
    assert data.standardize


@pytest.mark.parametrize(
    ("names", "shape"),
    [
        ([f"pixel{at}" for at in range(16)], (4, 4)),
        ([f"pixel{at}" for at in range(1, 26)], (5, 5)),
        ([f"{row}x{at}" for row in range(1, 4) for at in range(1, 7)], (3, 6)),
        ([f"pixel_{row}_{at}" for row in range(4) for at in range(4)], (4, 4)),
        (sorted(f"pixel{at}" for at in range(16)), None),
        ([f"pixel{at}" for at in range(20)], None),
        ([f"x{at}" for at in range(16)], None),
    ],
)
def test_a_table_holds_images_only_if_it_names_each_pixel_in_order(table, names, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (20, len(names)))
    data = table(pd.DataFrame(pixels, columns=names).assign(label=[0, 1] * 10).to_csv())
    assert (data.image_shape, data.standardize) == (shape, False)


def test_missing_cells_are_filled_or_their_rows_left_out(table):
    text = "a,b,c\n1,2,3\nNA,NA,5\n3,,7\n5,6,?\n"
    data = table(text)
    assert data.X.tolist() == [[1, 2, 3], [3, 4, 7], [5, 6, 5]]
    assert data.kept.tolist() == [True, False, True, True]
    assert "b (1), c (1)" in data.notes[-1]
    assert table(text, missing="drop").kept.tolist() == [True, False, False, False]


@pytest.mark.parametrize("labels", ["5\n6\n5\n", "digit\n5\n6\n5\n", "id,label\n1,5\n2,6\n3,5\n"])
def test_labels_come_from_a_text_file(table, tmp_path, labels):
    (tmp_path / "y.txt").write_text(labels)
    assert table(PLAIN, labels=tmp_path / "y.txt").y.tolist() == [5, 6, 5]
    with pytest.raises(InputError, match=r"labels, but .* has 6 rows"):
        table(PLAIN + "D,1,1\nE,2,7\nF,4,1\n", labels=tmp_path / "y.txt")


@pytest.mark.parametrize("sep", ",;")
@pytest.mark.parametrize(
    "ending",
    [
        "",
        "007,,1\n",
        "007,1,\n",
        ",,\n",
        "007,1\n",
        "007,x,1\n",
        "Total,9e9,9e9\n",
        "NA,NA,NA\n",
        ",NA,NA\n",
        "\n\n007,1,2\n",
        '"0\n7",1,2\n007,inf,1\n',
        '007,1,2\n"8,1,2\n',
        "# a note,,\n",
    ],
)
def test_pyarrow_and_the_csv_module_agree(table, monkeypatch, sep, ending):
    rows = np.random.default_rng(0).normal(size=(9000, 2)).round(4)
    text = "id,a,b\n" + "".join(f"{i:05},{a},{b}\n" for i, (a, b) in enumerate(rows)) + ending

    def outcome():
        try:
            data = table(text if sep == "," else text.replace(",", ";").replace(".", ","))
        except InputError as error:
            return str(error)
        np.testing.assert_array_equal(data.X[:9000], rows)
        return data.X.tolist(), data.identifiers["id"].tolist(), data.notes

    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 1 << 14)
    parsed = outcome()
    monkeypatch.setattr(delimited, "_parse", lambda *_: None)
    assert outcome() == parsed


@pytest.mark.parametrize("late", ["007", "NA", "", "true"])
def test_text_is_kept_as_typed_far_into_a_file(table, late):
    data = table("town,open,a\n" + "x,TRUE,1.5\n" * 20_000 + f"{late},FALSE,2\n")
    assert [cells.tolist()[-1] for cells in data.identifiers.values()] == [late]
    assert {*data.table()[-1:].to_pylist()[0].values()} >= {late, "FALSE"}


def test_aligned_columns_far_into_a_file(table):
    data = table("a b\n" + "  1.5 \t 2  \n" * 20_000 + "-3\t4 \n   \n")
    assert data.X.tolist() == [[1.5, 2]] * 20_000 + [[-3, 4]]


def test_a_column_that_starts_late_takes_its_decimal_mark_from_the_others(table):
    data = table("a,b\n" + "1.5,\n" * 40_000 + '2.5,"1,200"\n', missing="keep")
    assert data.X[-1].tolist() == [2.5, 1200]


def test_errors_and_notes_know_their_parameters(table):
    with pytest.raises(InputError, match=r"table\.csv") as caught:
        table(PLAIN, sheet=1)
    assert caught.value.message.parts[0] == Parameter("sheet")
    notes = table("a,kind\n" + "".join(f"{row / 7},{row % 2}\n" for row in range(20))).notes
    assert Parameter("labels", 2) in notes[-1].parts


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    assert read("-").X.tolist() == VALUES
    with pytest.raises(InputError, match=r"^standard input is empty"):
        read("-")


def test_arrays_need_no_heavy_library(tmp_path):
    np.save(tmp_path / "X.npy", np.eye(2))
    script = f"""import sys; sys.path[:] = {sys.path}
from gpukmeans.files import read
read("mnist", n_samples=1), read(sys.argv[1])
sys.exit(bool({{"pandas", "scipy", "pyarrow", "h5py", "PIL"}} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "X.npy"]).returncode == 0


def test_tables_are_read_and_written_without_pandas(tmp_path):
    frame = pd.DataFrame(
        {
            "row": range(12),
            "when": pd.date_range("2024-01-31", periods=12, unit="ns"),
            "size": [None, *np.arange(11) / 7],
            "mass": np.arange(12) ** 2 / 3,
            "label": ["cat", "dog"] * 6,
        }
    )
    paths = [tmp_path / f"table.{suffix}" for suffix in ("csv", "parquet", "xlsx")]
    for path, write in zip(paths, (frame.to_csv, frame.to_parquet, frame.to_excel), strict=True):
        write(path, index=False)
    script = f"""import io, sys; sys.path[:] = {sys.path}
class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
from gpukmeans import files
for data in map(files.read, sys.argv[1:]):
    files.labels_writer("out.csv", data.X[:, 0].astype(int), data)(out := io.BytesIO())
    assert data.columns == ["size", "mass"] and data.y.tolist() == ["cat", "dog"] * 6
    assert out.getvalue().startswith(b"row,when,") and b"2024-02-11" in out.getvalue()"""
    assert subprocess.run([sys.executable, "-c", script, *paths]).returncode == 0


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a\n1.5\n\n3\n4\n", "1011"),
        ("a\n\n1.5\n3\n\n\n4\n\n\n", "011001"),
        ('1.5\n""\n3\n \n# a comment\n\n4\n', "101001"),
        ("a\n1.5\n\n3\n4\n\nSource: a survey\n", "1011"),
    ],
)
def test_a_blank_line_in_a_lone_column_is_a_missing_cell(table, text, kept):
    data = table(text)
    assert data.X.ravel().tolist() == [1.5, 3, 4]
    assert "".join(map(str, data.kept.astype(int))) == kept


def test_blank_lines_keep_their_places_across_blocks(table, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARS", 1 << 12)
    data = table("a\n" + "1.5\n" * 2000 + "\n" * 9000 + "2.5\n" + "\n" * 9000)
    assert data.kept.tolist() == [True] * 2000 + [False] * 9000 + [True]


def test_double_spacing_makes_no_gaps(table):
    assert table("a\r\r\n" + "1.5\r\r\n" * 10).kept.tolist() == [True] * 10


def test_a_blank_line_among_labels_is_no_row(table, tmp_path):
    (tmp_path / "y.txt").write_text("5\n6\n\n5\n")
    assert table(PLAIN, labels=tmp_path / "y.txt").y.tolist() == [5, 6, 5]


@pytest.mark.parametrize("text", ["5\n\n5\n", "kind\n5\n\n5\n", 'label\n5\n""\n5\n'])
def test_a_blank_line_that_stands_for_a_row_is_a_missing_label(table, tmp_path, text):
    (tmp_path / "y.txt").write_text(text)
    with pytest.raises(InputError, match="no label in row 2"):
        table(PLAIN, labels=tmp_path / "y.txt")


def test_a_null_among_labels_is_never_skipped(table, tmp_path):
    pd.DataFrame({"label": ["a", None, "b", "a"]}).to_parquet(tmp_path / "y.parquet")
    with pytest.raises(InputError, match="no label in row 2"):
        table(PLAIN, labels=tmp_path / "y.parquet")


MEASURED = np.random.default_rng(0).normal(size=20).round(3)
FILTERED = np.arange(1, 40, 2)


@pytest.mark.parametrize(
    ("columns", "features", "said"),
    [
        ({"": range(1, 21), "X": FILTERED[::-1], "a": MEASURED}, "a", "'X' was taken for R's"),
        ({"X.1": FILTERED, "X": FILTERED * 2, "a": MEASURED}, "a", "'X.1' was taken for R's"),
        ({"X": FILTERED, "Y": MEASURED}, "X Y", ""),
        ({"X": MEASURED, "a": MEASURED}, "X a", ""),
        ({"X": MEASURED, "X.1": 150 + FILTERED[::-1]}, "X X.1", ""),
        ({"a": MEASURED, "X": FILTERED}, "a X", ""),
        ({"n": range(20), "a": MEASURED}, "a", ""),
        ({"Age": range(1, 21), "a": MEASURED}, "Age a", "from 1, once each, and is used"),
        ({"Alter": range(20, 40), "a": MEASURED}, "Alter a", "from 20, once each, and is used"),
        ({"ref": range(1001, 1021), "a": MEASURED}, "a", "1001, once each, so it was taken"),
        ({"a": MEASURED, "Species": FILTERED % 3}, "a", "'Species' was taken for codes"),
        ({"a": MEASURED, "type": MEASURED}, "a type", ""),
        ({"a": MEASURED, "quality": FILTERED % 3}, "a quality", "give labels=2"),
        ({"a": MEASURED, "year": 2007 + FILTERED % 3}, "a year", ""),
        ({"q1": FILTERED % 5, "q2": FILTERED % 3}, "q1 q2", ""),
    ],
)
def test_a_doubtful_column_of_whole_numbers_gets_a_note(table, columns, features, said):
    text = pd.DataFrame(columns).to_csv(index=False)
    data = table(text)
    doubts = " ".join(note for note in data.notes if " If " in note)
    assert data.columns == features.split()
    assert said in doubts
    assert bool(doubts) == bool(said)
    assert " If " not in " ".join(table(text, columns=f"1-{len(columns)}").notes)


@pytest.mark.parametrize("n_plain", [0, 20_000])
def test_a_quotation_mark_in_a_word_hides_no_row(table, n_plain):
    words = ["red"] * n_plain + ["red", '"so', "pink", 'far"', '"', "teal"]
    data = table("".join(f"{word} {at}.5 2.25\n" for at, word in enumerate(words)))
    assert data.identifiers["column 1"].tolist() == words


@pytest.mark.parametrize("n_plain", [0, 20_000])
def test_further_tabs_only_line_columns_up(table, n_plain):
    data = table("1.25\t2.5\t3\n" * n_plain + "1\t\t2\t\t3\n4\t\t5\t\t6\n7.25\t8.25\t9\n")
    assert data.X[-3:].tolist() == [[1, 2, 3], [4, 5, 6], [7.25, 8.25, 9]]


def test_a_table_of_text_alone_starts_at_its_header(table):
    data = table("Survey,\ncolour,size\nred,S\n\nred,L\nblue,L\nblue,S\n")
    assert (data.columns, len(data.X)) == (["colour", "size"], 4)


def test_the_values_say_whether_a_doubtful_name_heads_an_id(table):
    rows = np.arange(60)
    invoices = [f"{'C' * int(row == 9)}{700100 + row // 2}" for row in rows]
    ids = {
        "ORDERNUMBER": 70100 + rows // 3 * 7,
        "InvoiceNo": invoices,
        "shipped": 20240101 + rows % 9,
    }
    measured = {
        "key": rows * 5 % 12,
        "wavenumber": 400 + 2 * rows,
        "Patient1": rows % 7,
    }
    assert table(pd.DataFrame(ids | measured).to_csv(index=False)).columns == list(measured)


def test_codes_for_missing_cells(table, tmp_path):
    text = "a,b,ok\n1,-999.0,no\n2,4,yes\n3,-999,no\nND,6,no\n6,5,no\n"
    assert Parameter("na", "-999") in table(text, na="ND").notes[1].parts
    data = table(text, na=[-999, "ND", 0])
    assert data.X.tolist() == [[1, 5, 0], [2, 4, 1], [3, 5, 0], [3, 6, 0], [6, 5, 0]]
    assert "-999" not in " ".join(data.notes)
    np.save(tmp_path / "a.npy", np.float32([[1, 2], [-99.9, 4], [3, 6]]))
    assert read(tmp_path / "a.npy", na=-99.9).X.tolist() == [[1, 2], [2, 4], [3, 6]]


def test_a_table_of_genes_is_transposed(table):
    text = "#1.2\n3\t3\nName\tX\tS1\tS2\tS3\np\tno\t1.5\t2\t9\nq\tyes\t3\tNA\t9\nr\tno\t4\t6\t7\n"
    data = table(text, transpose=True, exclude="S3")
    assert (data.X.tolist(), data.columns) == ([[1.5, 3, 4], [2, 3, 6]], ["p", "q", "r"])
    assert data.identifiers["column"].tolist() == ["S1", "S2"]
    with pytest.raises(InputError, match="3 rows, but declares 4"):
        table(text.replace("3\t3", "4\t3"))


@pytest.mark.parametrize("options", [{}, {"labels": "c40", "exclude": "c30"}, {"columns": "c50"}])
@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"quoting": 2}])
def test_a_wide_table_reads_as_a_narrow_one_does(table, monkeypatch, options, form):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 80)).round(2)).add_prefix("c")
    frame = frame.assign(c35="text", c40=np.arange(12) % 2, c45=np.nan, label=[*"ab"] * 6)
    frame.loc[[1, 7], "c50"] = np.nan
    narrow = table(text := frame.to_csv(**form) + "\n", **options)
    as_typed = narrow.table()
    monkeypatch.setattr(delimited, "_WIDEST_BY_COLUMN", 50)
    wide = table(text, **options)
    np.testing.assert_array_equal(wide.X, narrow.X)
    assert (wide.columns, wide.y.tolist()) == (narrow.columns, narrow.y.tolist())
    assert wide.left_out.keys() == narrow.left_out.keys()
    assert wide.table() == as_typed


WIDE = np.random.default_rng(0).normal(size=(12, 30)).round(2)


def spaced(firsts, rows=WIDE, end=""):
    lines = (" ".join(map(str, [first, *row])) for first, row in zip(firsts, rows, strict=True))
    return "".join(f"{line}{end}\n" for line in lines)


@pytest.mark.parametrize(
    ("text", "width"),
    [
        (spaced([*WIDE[:11, 0], "NA"]), 31),
        (spaced([*WIDE[:11, 0], ".5"]), 31),
        (spaced("AB" * 6), 30),
        (spaced("abcdefghijkl", [*WIDE[:11], [1.5, "NA", *WIDE[11, 2:]]]), 30),
        (spaced(WIDE[:, 0], WIDE[:, :9], end="\t"), 10),
        (spaced(WIDE[:, 0], [["8:30", "17:05"]] * 12), 1),
        ("7,5,,,\n" + spaced(WIDE[:11, 0], WIDE[:11, :4]).replace(" ", ","), 5),
    ],
    ids=["gap", "bare point", "class", "later gap", "last tab", "times", "two counts"],
)
def test_a_table_that_resembles_another_format_keeps_its_columns(table, text, width):
    data = table(text)
    assert (data.n_input_rows, data.X.shape[1], data.is_table) == (12, width, True)
    assert not any("[" in name for name in data.columns)


def test_a_first_pair_is_the_shape_only_if_it_fits(table):
    points = spaced(WIDE[:, 0], WIDE[:, 1:2])
    np.testing.assert_array_equal(table(f"12 2\n{points}").X, WIDE[:, :2])
    assert table(f"11 2\n{points}").X[0].tolist() == [11, 2]


def test_a_name_that_only_ends_like_a_number_heads_no_id(table):
    frame = pd.DataFrame(dict.fromkeys(["Latino", "platinum", "ORDERNO"], 20_000 + FILTERED**2))
    assert table(frame.to_csv(index=False)).columns == ["Latino", "platinum"]


def test_numbered_genes_are_no_sample(table):
    data = table("gene,S1,S2\n780,1.5,2\n5982,3,4\n3310,4,6\n", transpose=True)
    assert (data.X.tolist(), data.columns) == ([[1.5, 3, 4], [2, 4, 6]], ["780", "5982", "3310"])


def test_json_lists_with_text_are_rows_of_cells(table, tmp_path):
    (tmp_path / "y.json").write_text('["a", "b", "a"]')
    data = table(
        '[["Ann", 1234.5, 3], ["Bob", -2.25, 4], [null, 7, 9]]', labels=tmp_path / "y.json"
    )
    assert (data.X.tolist(), data.y.tolist()) == (VALUES, [*"aba"])
    with pytest.raises(InputError, match="only some of its rows are objects"):
        table('{"a": 1}\t2\n{"a": 3}\t4\n')


def test_transposed_genes_keep_their_scale_unless_one_is_in_other_units(table):
    rng = np.random.default_rng(0)
    names = [f"{chr(65 + at % 26)}{at}" for at in range(200)]
    genes = pd.DataFrame(rng.normal(8, rng.uniform(0.1, 2, (200, 1)), (200, 6)), names, [*"abcdef"])
    assert not table(genes.to_csv(), transpose=True).standardize
    genes.iloc[7] *= 1000
    assert table(genes.to_csv(), transpose=True).standardize


@pytest.mark.parametrize("lazy", [False, True])
def test_lists_of_lists_are_vectors_and_other_nested_values_are_named(tmp_path, lazy):
    vectors = [*WIDE[:11, :8].reshape(11, 2, 4).tolist(), None]
    frame = pd.DataFrame({"n": WIDE[:, 9], "v": vectors, "tags": [["a"]] * 12})
    frame.to_parquet(path := tmp_path / "table.parquet", row_group_size=5)
    data = read(path, lazy=lazy)
    np.testing.assert_array_equal(data.X, WIDE[:11, :8])
    assert data.left_out["tags"] == "nested or binary values"
    with pytest.raises(InputError, match="holds nested or binary values"):
        read(path, lazy=lazy, columns="tags")


def test_collecting_a_refused_table_joins_no_thread(table, monkeypatch):
    """The collector may run while a new thread holds the lock that a join needs."""
    joined = []
    monkeypatch.setattr(threading.Thread, "join", lambda thread, *_: joined.append(thread))
    with pytest.raises(InputError, match="not a finite number"):
        table("a,b\n" + "1,2.5\n" * 50 + "inf,3\n")
    gc.collect()
    assert not joined

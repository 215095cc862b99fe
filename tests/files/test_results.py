import csv
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from gpukmeans import profile
from gpukmeans.errors import InputError
from gpukmeans.files import centers_writer, labels_writer, points_writer, read, write_together


def test_labels_are_a_csv_column_in_input_order(tmp_path):
    path, labels = tmp_path / "labels.csv", np.arange(70_000, dtype=np.int32) % 7
    write_together([(path, labels_writer(path, labels))])
    assert path.read_text().splitlines() == ["cluster", *map(str, labels)]


def test_centers_keep_every_bit_in_both_formats(tmp_path):
    centers = np.random.default_rng(0).normal(size=(3, 2)) * [1e-200, 1e200]
    paths = text, binary = tmp_path / "centers.csv", tmp_path / "centers.NPY"
    write_together((path, centers_writer(path, centers)) for path in paths)
    assert text.read_text().startswith("x0,x1\n")
    np.testing.assert_array_equal(np.loadtxt(text, delimiter=",", skiprows=1), centers)
    np.testing.assert_array_equal(np.load(binary), centers)


def test_csv_is_not_passed_off_as_another_format():
    with pytest.raises(InputError, match=r"\.csv, \.xlsx"):
        labels_writer("labels.json", np.arange(3))
    with pytest.raises(InputError, match="a sheet holds 1,048,575"):
        labels_writer("labels.xlsx", np.zeros(1 << 20, np.int8))


def test_results_stand_beside_every_input_row(tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text('ID,name,=a\n007,=1+1,1\n008,"Zoë, B",NA\n009,@x;=y,3\n', "utf-8-sig")
    data = read(source)

    def written(writer):
        write_together([(out, writer)])
        return out.read_text("utf-8").splitlines()

    assert written(labels_writer(out, np.array([1, 0]), data, np.array([0.5, 2.25]))) == [
        '\ufeff"ID",name,\'=a,cluster,distance',
        "007,'=1+1,1,1,0.5",
        '008,"Zoë, B",NA,,',
        "009,\"'@x;'=y\",3,0,2.25",
    ]
    assert written(points_writer(out, np.eye(2), ["p", "q"], data))[2] == '008,"Zoë, B",NA,,'
    assert written(centers_writer(out, np.array([[-1.0]]), data.columns)) == ["'=a", "-1"]
    write_together([(tmp_path / "y.npy", labels_writer("y.npy", np.array([1, 0]), data))])
    assert np.load(tmp_path / "y.npy").tolist() == [1, -1, 0]


def given_back(data, path):
    write_together([(path, labels_writer(path, np.arange(len(data.X)), data))])
    return path


def test_no_separator_finds_a_formula_and_only_apostrophes_are_added(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list('=+-@;,\t\n" aé'), 5)) + "a" for _ in range(3000)]
    data = read(pd.DataFrame({"x": rng.random(3000), "text": texts}))
    path = given_back(data, tmp_path / "out.csv")
    for sep in ";\t,":
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file, delimiter=sep))
        assert not [cell for row in rows for cell in row if cell.lstrip(" ").startswith((*"=+-@",))]
    assert [row[1].replace("'", "") for row in rows[1:]] == texts


def test_signed_amounts_stay_as_typed(tmp_path):
    lines = ["a,b,c,d", "-1.50,-5%,-$3,-", "+2,7%,$4,--", "-1e-3,1%,$5,-"]
    (tmp_path / "in.csv").write_text("\n".join(lines))
    written = given_back(read(tmp_path / "in.csv"), tmp_path / "out.csv").read_text().split()
    assert [line.rpartition(",")[0] for line in written] == lines


def test_numbers_are_numbers_and_codes_are_text_where_the_format_has_types(tmp_path):
    (tmp_path / "in.csv").write_text(
        "zip,card id,note,n,price\n00501,1234567890123456,=1+1,3,1.50\n10001,7,http://a.b,4,NA\n"
    )
    data = read(tmp_path / "in.csv")
    expected = [
        ["00501", "1234567890123456", "=1+1", 3, 1.5, 0],
        ["10001", "7", "http://a.b", 4, None, 1],
    ]
    sheet = openpyxl.load_workbook(given_back(data, tmp_path / "out.xlsx")).active
    assert [list(row) for row in sheet.values][1:] == expected
    assert (sheet["C2"].data_type, sheet["C3"].hyperlink) == ("s", None)
    table = pq.read_table(given_back(data, tmp_path / "out.parquet"))
    assert [list(row.values()) for row in table.to_pylist()] == expected


def test_decimal_commas_become_numbers_but_thousands_are_not_taken_for_them(tmp_path):
    for text, expected in (
        ("a;b\n1,5;2\n2;3\n", [1.5, 2]),
        ('a,b\n"1,500",2.5\n2,3\n', ["1,500", "2"]),
    ):
        (tmp_path / "in.csv").write_text(text)
        path = given_back(read(tmp_path / "in.csv"), tmp_path / "out.parquet")
        assert pq.read_table(path)["a"].to_pylist() == expected


def test_a_workbook_comes_back_with_its_own_values(tmp_path):
    rows = [
        ("code", "n", "share", "day", "ok", "note"),
        ("007", 3, 0.125, datetime(2024, 1, 31, 12), True, "=1+1"),
        ("8", None, 2, datetime(1999, 1, 1), False, None),
    ]
    book = openpyxl.Workbook()
    for row in [("A title",), (), *rows]:
        book.active.append(row)
    book.active["F4"].data_type = "s"
    book.save(tmp_path / "in.xlsx")
    data = read(tmp_path / "in.xlsx")
    sheet = openpyxl.load_workbook(given_back(data, tmp_path / "out.xlsx")).active
    assert [row[:-1] for row in sheet.values] == rows
    assert "007,3,0.125," in given_back(data, tmp_path / "out.csv").read_text()


def test_a_typed_input_keeps_its_types_and_loses_its_vectors(tmp_path):
    days = [datetime(2024, 1, 31, 12), datetime(1999, 1, 1)]
    frame = pd.DataFrame({"code": ["1", "2"], "day": days, "ok": [True, False], "id": [2**60, 1]})
    frame.assign(vector=[[0.5, 1], [2, 3]]).to_parquet(tmp_path / "in.parquet")
    data = read(tmp_path / "in.parquet")
    written = pd.read_parquet(given_back(data, tmp_path / "out.parquet"))
    pd.testing.assert_frame_equal(written, frame.assign(cluster=[0, 1]))
    sheet = openpyxl.load_workbook(given_back(data, tmp_path / "out.xlsx")).active
    assert list(sheet.values)[1] == ("1", days[0], True, str(2**60), 0)
    line = given_back(data, tmp_path / "out.csv").read_text().splitlines()[1]
    assert line == f"1,2024-01-31 12:00:00,true,{2**60},0"


@pytest.mark.parametrize(
    ("share", "options", "expected"),
    [
        ("0,5", {}, [7672, 980]),
        ("1", {"decimal": ","}, [7672, 980]),
        ("0.5", {}, [7.672, 980]),
        ("1", {}, ["7.672", "980"]),
    ],
)
def test_a_point_means_what_it_does_in_the_other_columns(tmp_path, share, options, expected):
    (tmp_path / "in.csv").write_text(f"share;sales\n{share};7.672\n5;980\n")
    data = read(tmp_path / "in.csv", exclude="sales", **options)
    assert pq.read_table(given_back(data, tmp_path / "o.parquet"))["sales"].to_pylist() == expected
    means = [c.values.tolist() for c in profile(data, np.arange(2)).comparisons if not c.used]
    assert means == ([] if expected[1] == "980" else [pytest.approx(expected)])


def test_results_never_become_features_however_often_a_table_is_clustered(tmp_path):
    path, rng = tmp_path / "0.csv", np.random.default_rng(0)
    pd.DataFrame({"distance": rng.random(9), "fare": rng.random(9)}).to_csv(path, index=False)
    for run in range(1, 5):
        data, path = read(path), tmp_path / f"{run}.csv"
        assert data.columns == ["distance" + " (2)" * (run > 1), "fare"]
        write_together([(path, labels_writer(path, rng.integers(3, size=9), data, rng.random(9)))])

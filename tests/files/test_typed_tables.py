"""Workbooks and Parquet, whose cells have types of their own."""

import datetime

import openpyxl
import pandas as pd
import pytest

from gpukmeans.errors import InputError
from gpukmeans.files import read


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Some notes"])
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["id", "day", "a"], ["007", datetime.date(2024, 1, 2), 1.234]):
        sheet.append(row)
    sheet.append([8, datetime.date(2024, 1, 3), 2.345])
    book.save(path)
    data = read(path)
    assert data.X.tolist() == [[1.234], [2.345]]
    assert data.identifiers["id"].tolist() == ["007", "8"]
    book.copy_worksheet(sheet)
    book.save(path)
    assert read(path, sheet="data").columns == ["a"]
    with pytest.raises(InputError, match="Choose one with sheet"):
        read(path)
    sheet["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="1,000,000 x 16,384"):
        read(path)


def test_a_date_that_is_out_of_range_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([1.5, -1e12])
    book.active["B1"].number_format = "yyyy-mm-dd"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="date that is out of range"):
        read(tmp_path / "book.xlsx")


def test_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    columns = {"id": [7, 9], "kind": pd.Categorical(["u", None]), "a": [1.5, None]}
    pd.DataFrame({**columns, "v": [[1, 2], [3, 4]]}, [5, 5]).to_parquet(path)
    data = read(path)
    assert (data.X.tolist(), data.columns) == ([[1.5, 1, 2], [1.5, 3, 4]], ["a", "v[0]", "v[1]"])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_lists_that_begin_after_many_nulls_are_features(tmp_path):
    pd.DataFrame({"v": [None] * 1100 + [[1.5, 2]] * 1900, "a": 0.5}).to_parquet(tmp_path / "t.pq")
    assert read(tmp_path / "t.pq").columns == ["v[0]", "v[1]", "a"]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("odd", [[], [1.0], [1.0, 2, 3]])
def test_ragged_lists_are_named_as_such(tmp_path, lazy, odd):
    path = tmp_path / "table.parquet"
    pd.DataFrame({"a": [1.5, 2], "v": [[1.0, 2], odd], "w": [None, [3, 4]]}).to_parquet(path)
    data = read(path, lazy=lazy, missing="keep")
    assert data.left_out == {"v": "lists of different lengths"}
    assert data.choice.names == ["a", "w[0]", "w[1]"]
    with pytest.raises(InputError, match=r"'v' .* holds lists of different lengths"):
        read(path, lazy=lazy, columns="v")
    pd.DataFrame({"v": [[1.0, 2]] * 11_000 + [odd]}).to_parquet(path)
    with pytest.raises(InputError, match="lists of different lengths in column 'v'"):
        read(path, lazy=lazy)

from datetime import datetime, timedelta

import numpy as np
import pytest

from gpukmeans import InputError, read

SHOP = "name,size,vip,plan,day\n" + "".join(
    f"n{row},{row % 5}.5,{'yes' if row % 3 else 'No'},{'ab'[row % 2]},2024-01-{row + 10}\n"
    for row in range(12)
)


@pytest.fixture
def table(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read(tmp_path / "t.csv", **options)

    return write_and_read


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, ["size", "vip"]),
        ({"categories": True}, ["size", "vip", "plan", "day"]),
        ({"categories": True, "labels": "plan", "exclude": "vip"}, ["size", "day"]),
        ({"columns": "day,name"}, ["day", "name"]),
        ({"exclude": "size"}, ["vip", "plan", "day"]),
    ],
)
def test_which_text_becomes_a_feature(table, options, columns):
    assert table(SHOP, **options).columns == columns


def test_categories_that_were_passed_over_are_mentioned(table):
    assert table(SHOP).notes[-1] == "To use 1 column of categories too, give categories=True."
    assert "categories" not in " ".join(table(SHOP, categories=True).notes[2:])


def test_levels_are_trimmed_and_a_blank_is_one(table):
    text = "x,plan\n1,b\n2,None\n3,b \n4,\n"
    data = table(text, columns="x,plan")
    assert [data.levels["plan"][int(at)] for at in data.X[:, 1]] == ["b", "None", "b", ""]
    assert table(text, columns="x,plan", missing="drop").kept.tolist() == [True] * 3 + [False]


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%y"),
        *("%B %d, %Y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%Y-%m"),
    ],
)
def test_dates_as_people_type_them(table, pattern):
    minutes = np.random.default_rng(0).integers(20_000_000, size=40).tolist()
    texts = [(datetime(1985, 1, 1) + timedelta(minutes=m)).strftime(pattern) for m in minutes]
    data = table("x,date\n" + "".join(f'1.5,"{text}"\n' for text in texts), columns="date")
    since = [datetime.strptime(text, pattern) - datetime(1970, 1, 1) for text in texts]
    np.testing.assert_allclose(data.X[:, 0], [each / timedelta(1) for each in since], rtol=1e-14)


def test_zones_and_unix_times_are_moments(table):
    data = table("when,timestamp,x\n2023-11-14 23:13:20+01:00,1700000000000,1\n", categories=True)
    np.testing.assert_allclose(data.X[0, :2], 1_700_000_000 / 86_400)


@pytest.mark.parametrize(
    ("days", "message"),
    [
        ("01/02/2024 03/04/2024", "whether the day or the month comes first"),
        ("2024-02-28 2024-02-29 2024-02-30", "'2024-02-30' in row 3, which is not a date"),
    ],
)
def test_doubtful_dates_are_named(table, days, message):
    with pytest.raises(InputError, match=message):
        table("x,day\n" + "".join(f"1.5,{day}\n" for day in days.split()), categories=True)


def test_the_table_is_as_typed_and_never_of_a_changed_file(table):
    data = table("# note\nid;price\n007;1,50\n008;NA\n009;2\n010;3\n", n_samples=3)
    assert data.table().to_pydict() == {"id": ["007", "008", "009"], "price": ["1,50", "NA", "2"]}
    table(SHOP)
    with pytest.raises(InputError, match="has changed"):
        data.table()

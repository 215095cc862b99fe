import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gpukmeans import InputError, KMeans, Preparation, Prepared, load_model, read

LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes().set_index(frame.index + 7),
    "arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
}


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_a_frame_gives_what_its_file_does(customers, convert):
    customers.loc[3, "age"] = None
    customers.to_csv("t.csv", index=False)
    frame = convert(customers)
    ours, theirs = read(frame, categories=True), read("t.csv", categories=True)
    np.testing.assert_array_equal(ours.X, theirs.X)
    assert (ours.columns, ours.left_out) == (theirs.columns, theirs.left_out)
    assert ours.table(["id"])["id"].to_pylist() == list(range(300))

    Prepared(KMeans(3, random_state=0)).fit(theirs).save("model.npz")
    model = load_model("model.npz")
    np.testing.assert_array_equal(model.predict(frame), model.labels_)
    assert Prepared(KMeans(3)).fit(frame).preparation.columns_ == ["age", "spend", "member"]


def test_each_librarys_own_types_are_categories_and_dates(customers):
    frame = customers[["spend"]].assign(
        band=pd.cut(customers["age"], 3),
        zone=pd.Categorical(customers["id"] % 4),
        month=customers["joined"].dt.to_period("M"),
    )
    kinds = Preparation().fit(read(frame, categories=True)).kinds_
    assert kinds == ["measurement", "category", "category", "date"]
    frame = pl.from_pandas(customers).with_columns(pl.col("plan").cast(pl.Categorical))
    assert read(frame, categories=True).levels == {"plan": ["basic", "max", "plus"]}


def test_every_row_of_a_frame_gets_a_label(customers):
    customers.loc[3, ["age", "spend"]] = None
    assert len(read(customers).X) == 299
    assert len(Prepared(KMeans(3)).fit_predict(customers)) == 300


def test_a_frame_without_names_goes_by_position(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 3)))
    model = Prepared(KMeans(3)).fit(frame)
    for rows in frame, frame.to_numpy(), frame.add_prefix("c"):
        np.testing.assert_array_equal(model.predict(rows), model.labels_)


def test_a_failed_fit_leaves_the_preparation_as_it_was(customers):
    model = Prepared(KMeans(3)).fit(customers)
    with pytest.raises(InputError, match="n_clusters"):
        model.fit(customers[:2].assign(age=0))
    np.testing.assert_array_equal(model.predict(customers), model.labels_)


def test_errors_name_the_column(customers):
    mixed = customers.astype({"age": object})
    mixed.loc[4, "age"] = "old"
    with pytest.raises(InputError, match="'old' in row 5, column 'age'"):
        Prepared(KMeans(3)).fit(mixed)
    with pytest.raises(InputError, match="no column 'spend'"):
        Prepared(KMeans(3)).fit(customers).predict(pl.from_pandas(customers).drop("spend"))

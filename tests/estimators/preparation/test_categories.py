import numpy as np
import pandas as pd
import pytest

from gpukmeans import InputError, KMeans, Preparation, Prepared, load_model, metrics, read


@pytest.fixture
def model(customers):
    fitted = Prepared(KMeans(3, random_state=0), Preparation(log="spend"))
    fitted.fit(read(customers, categories=True)).save("model.npz")
    return load_model("model.npz")


def test_centres_read_as_levels_and_dates(model, customers):
    preparation = model.preparation
    assert preparation.kinds_ == ["measurement", "measurement", "flag", "category", "date"]
    centres, groups = (
        preparation.readable(model.original_centers_),
        customers.groupby(model.labels_),
    )
    assert centres["plan"] == groups["plan"].first().tolist()
    assert centres["joined"] == groups["joined"].mean().dt.strftime("%Y-%m-%d").tolist()
    assert centres["member"] == pytest.approx(groups["member"].mean().tolist(), abs=1e-6)


@pytest.mark.parametrize("n_levels", [2, 7, 64, 65, 3000])
def test_a_category_counts_about_as_one_measurement(rng, n_levels):
    frame = pd.DataFrame({"town": [f"t{at}" for at in rng.integers(n_levels, size=9000)]})
    rows = Preparation().fit_transform(frame)
    assert 0.45 < rows.var(axis=0).sum() < 1.5
    assert rows.shape[1] <= 64


def test_of_many_levels_the_common_ones_still_part_the_rows(rng):
    group = np.arange(3000) % 3
    towns = np.where(group < 2, group, 2 + rng.integers(400, size=3000))
    model = Prepared(KMeans(3, random_state=0)).fit(
        pd.DataFrame({"town": [f"t{t}" for t in towns]})
    )
    assert metrics.ari(group, model.labels_) == 1
    centres = model.preparation.readable(model.original_centers_)
    assert sorted(centres["town"]) == ["(other)", "t0", "t1"]


def test_a_new_level_leans_to_no_cluster(model, customers):
    new = customers[1:3].assign(plan=["plus", "gold"])
    new.to_csv("new.csv", index=False)
    for rows in new, model.read("new.csv"), read("new.csv", columns="3-7"):
        np.testing.assert_array_equal(model.predict(rows), model.labels_[1:3])
        prepared = model.preparation.transform(rows)
        np.testing.assert_array_equal(prepared[0], model.preparation.transform(customers)[1])
        assert not prepared[1, -3:].any()


def test_a_missing_level_is_the_same_in_a_file_and_in_its_frame(customers):
    customers.assign(plan=customers["plan"].replace("plus", "NA")).to_csv("t.csv", index=False)
    preparation = Preparation()
    rows = preparation.fit_transform(read("t.csv", categories=True))
    np.testing.assert_array_equal(preparation.transform(pd.read_csv("t.csv")), rows)
    assert len(read("t.csv", categories=True, missing="drop").X) == 200


def test_new_rows_are_read_as_the_fitted_ones_were():
    days = ["13/01/2020", "02/03/2020"] * 2
    preparation = Preparation()
    frame = pd.DataFrame({"rooms": ["1", "many", "more", "many"], "day": days})
    model = Prepared(KMeans(2), preparation).fit(
        read(frame.astype({"rooms": "category"}), columns="1-2")
    )
    values = preparation.values(model.read(pd.DataFrame({"day": ["02/03/2020"], "rooms": [1]})))
    assert preparation.readable(values) == {"rooms": ["1"], "day": ["2020-03-02"]}
    with pytest.raises(InputError, match="'rooms' was a category"):
        model.predict(read(pd.DataFrame({"day": days, "rooms": 1}), columns="1-2"))


def test_text_in_a_fitted_measurement_is_named(model, customers):
    with pytest.raises(InputError, match=r"'old' in row 1, column 'age'"):
        model.predict(customers.assign(age="old"))

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest

from gpukmeans import InputError, KMeans, Preparation, Prepared, SpectralClustering, profile, read
from gpukmeans.workflows.profiles import drifted


@pytest.fixture(autouse=True)
def _without_kernels(monkeypatch):
    monkeypatch.setenv("GPUKMEANS_CPU", "plain")


def customers(seed=0, n_rows=600):
    """Spend parts two groups, which also differ in plan and churn. Colour says nothing."""
    rng, group = np.random.default_rng(seed), np.arange(n_rows) % 2
    frame = pd.DataFrame(
        {
            "id": [f"C{row}" for row in range(n_rows)],
            "spend": rng.normal(100 + 400 * group, 20),
            "visits": rng.normal(5 + 10 * group),
            "age": rng.normal(40, 9, n_rows),
            "plan": np.where(rng.random(n_rows) < 0.2 + 0.6 * group, "gold", "basic"),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * group, "D"),
            "churn": np.where(rng.random(n_rows) < 0.44 - 0.33 * group, "Yes", "No"),
            "weight": rng.integers(1, 5, n_rows),
        }
    )
    frame.loc[3::17, "age"] = np.nan
    return frame


def fitted(data, k=2):
    return Prepared(KMeans(k, n_init=2, random_state=0)).fit(data)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("columns", ["spend,visits,age", "spend,visits,plan,joined,churn"])
def test_means_and_shares_are_those_of_pandas(tmp_path, columns, weighted):
    frame = customers()
    frame.loc[5, ["spend", "visits", "age", "joined"]] = np.nan
    frame.to_csv(path := tmp_path / "c.csv", index=False, sep=";", decimal=",")
    data = read(path, columns=columns, weights="weight" if weighted else None)
    found = profile(data, model := fitted(data))

    assert len(data.X) == 599
    frame = frame.drop(5).assign(churn=lambda f: f.churn == "Yes")
    frame["joined"] = (frame.joined - pd.Timestamp(0)).dt.days
    repeats = frame.weight if weighted else 1
    frame = frame.assign(cluster=model.labels_).loc[frame.index.repeat(repeats)]
    shares = frame.cluster.value_counts(normalize=True).sort_index()
    assert [each.share for each in found.clusters] == pytest.approx(shares.tolist())
    assert {each.column for each in found.comparisons} == {*frame} - {"id", "cluster"} - (
        {"weight"} if weighted else set()
    )
    for each in found.comparisons:
        values = frame[each.column] if each.level is None else frame[each.column] == each.level
        means = values.groupby(frame.cluster).mean()
        assert [each.overall, *each.values] == pytest.approx([values.mean(), *means])
        assert each.used == (each.column in columns)
        if each.kind == "measurement":
            effects = (means - values.mean()) / values.std(ddof=0)
            assert each.effects == pytest.approx(effects.to_numpy())


def test_traits_are_the_real_differences_with_an_excluded_column_first():
    data = read(customers(), exclude="churn,weight")
    for each in profile(data, fitted(data)).clusters:
        names = [trait.comparison.column for trait in each.traits]
        assert (sorted(names[:2]), names[2:]) == (["spend", "visits"], ["churn", "joined", "plan"])
        assert each.traits[-1].value > 0.7


def test_typical_rows_are_the_nearest_and_count_the_rows_left_out():
    frame = customers()
    frame.loc[0, ["spend", "visits"]] = np.nan
    data = read(frame, columns="spend,visits")
    found = profile(data, model := fitted(data))
    nearest = 1 + model.transform(data).argsort(axis=0)[:3].T
    assert [each.rows for each in found.clusters] == nearest.tolist()
    assert found.clusters[0].ids == frame.id[nearest[0]].tolist()


def test_an_excluded_column_of_names_is_shown_nowhere():
    data = read(customers().rename(columns={"id": "name"}), exclude="name")
    found = profile(data, fitted(data))
    assert (found.id_column, found.clusters[0].ids) == (None, None)
    assert "name" not in json.dumps(found.to_dict())


def test_any_kind_of_result_will_do():
    frame = customers(n_rows=120)[["id", "spend", "visits", "plan"]]
    model = fitted(frame)
    expected = profile(frame, model).to_dict()
    assert json.loads(json.dumps(expected, allow_nan=False)) == expected
    assert profile(frame, model.labels_).to_dict() == expected
    assert profile(frame, model.model).to_dict() == expected
    spectral = Prepared(SpectralClustering(2, random_state=0)).fit(frame)
    assert sorted(each.rows for each in profile(frame, spectral).clusters) == sorted(
        each["rows"] for each in expected["profiles"]
    )
    assert [each.size for each in profile(frame[:1], model).clusters] in ([0, 1], [1, 0])
    with pytest.raises(InputError, match="each of the 120 rows"):
        profile(frame, model.labels_[1:])


def test_a_sample_of_lazy_rows_stands_for_all(monkeypatch):
    monkeypatch.setattr("gpukmeans.workflows.profiles.labelled._SAMPLE_CELLS", 1)
    frame = customers(n_rows=8000)[["id", "spend", "visits", "plan"]]
    labels = (np.arange(8000) % 10 == 1).astype(int)
    labels[7000], frame.loc[7000, "spend"] = 2, 1e5
    exact = profile(data := read(frame), labels)
    data.X = da.from_array(data.X, chunks=(1700, -1))
    data.identifiers = {
        name: da.from_array(frame[name].to_numpy(object), 1700) for name in data.identifiers
    }
    found = profile(data, labels)
    assert [(each.size, each.share) for each in found.clusters] == [
        (each.size, each.share) for each in exact.clusters
    ]
    assert (found.clusters[2].rows, found.clusters[2].ids) == ([7000], ["C7000"])
    assert len(found.notes) == 1
    for ours, theirs in zip(found.comparisons, exact.comparisons, strict=True):
        assert ours.overall != theirs.overall
        assert ours.overall == pytest.approx(theirs.overall, rel=0.1)


def test_a_few_far_rows_are_outliers_but_a_small_near_cluster_is_not():
    frame = customers()[["id", "spend", "visits"]]
    labels = np.arange(600) % 2
    labels[[10, 20]], labels[[30, 40]] = 2, 3
    frame.loc[[10, 20], "spend"] = 90_000
    found = profile(frame, labels)
    assert [each.is_outliers for each in found.clusters] == [False, False, True, False]
    (note,) = found.notes
    assert "2 outliers: id C10, C20, with spend 90,000" in note
    assert "log='spend'" in note


def test_a_huge_amount_does_not_hide_a_column_that_was_logged():
    frame = customers()[["spend", "age"]]
    frame.loc[1, "spend"] = 1e6
    model = Prepared(KMeans(2, random_state=0), Preparation(log="spend")).fit(frame)
    low = profile(frame, model).clusters[model.labels_[0]].traits[0]
    assert low.value == pytest.approx(frame.spend[model.labels_ == low.cluster].mean())
    assert low.effect < -0.8


def test_a_heavy_row_is_no_outlier():
    frame = customers()[["spend", "weight"]]
    frame.loc[0] = 90_000, 500
    labels = np.append(2, np.arange(1, 600) % 2)
    assert not profile(read(frame, weights="weight"), labels).notes


def test_longitudes_are_averaged_across_the_date_line():
    frame = pd.DataFrame({"lat": [5.5, 5.7, 5.5, 5.7], "lon": [179.9, -179.7, 170.0, 170.4]})
    longitude = profile(frame, [0, 0, 1, 1]).comparisons[1]
    assert [longitude.overall, *longitude.values] == pytest.approx([175.15, -179.9, 170.2])
    assert longitude.effects[0] > 0


def test_a_level_that_marks_the_same_rows_in_many_columns_counts_once():
    frame = customers()[["spend", "plan"]]
    frame["tv"] = frame.plan.map({"gold": "cable", "basic": "none"})
    assert {each.column for each in profile(frame, np.arange(600) % 2).comparisons} == {
        "spend",
        "plan",
    }


def test_numbered_classes_are_levels():
    frame = customers()[["spend", "visits"]].assign(grade=np.arange(600) % 2 + 1)
    found = profile(read(frame, labels="grade"), np.arange(600) % 2)
    assert str(found.clusters[1].traits[-1]) == "grade = 2: 100% (50%)"


def test_unused_columns_of_any_content_are_safe():
    frame = customers(n_rows=60)[["spend", "visits"]].assign(
        ambiguous=["01/02/2020", "03/04/2020"] * 30,
        remark=[f"said {row}" for row in range(60)],
        price=["$1,200.50", "oops", "$3.00", "", "$5", "$7"] * 10,
        raw=[b"\xff"] * 60,
        record=[{"a": 1}] * 60,
        coded=[-999, 4] * 30,
        huge=[1e300, -1e300, 0] * 20,
    )
    found = profile(read(frame, columns="spend,visits", na="-999"), np.arange(60) % 2)
    by_name = {each.name: each for each in found.comparisons}
    assert by_name["price"].overall == pytest.approx(1215.5 / 4)
    assert {*by_name} == {"spend", "visits", "price", "coded", "huge"}
    assert by_name["coded"].overall == 4
    json.dumps(found.to_dict(), allow_nan=False)


def test_the_rows_of_a_weighted_fit_have_not_drifted():
    people = np.random.default_rng(0).lognormal(8, 2, 300)
    towns = pd.DataFrame({"people": people, "coast": 1e4 / people, "rain": np.arange(300) % 7})
    model = fitted(data := read(towns, weights="people"))
    assert drifted(model, model.read(towns)) == drifted(model, data) == []


def test_places_across_the_date_line_have_not_drifted():
    east = np.random.default_rng(0).normal(180, 0.2, 400)
    frame = pd.DataFrame({"lat": east - 170, "lon": (east + 180) % 360 - 180})
    model = fitted(frame)
    assert drifted(model, model.read(frame.assign(lon=179.9))) == []
    assert drifted(model, model.read(frame)) == []


@pytest.mark.parametrize("seed", range(3))
def test_only_a_column_in_another_unit_has_drifted(seed):
    def month(seed, n_rows):
        skewed = np.random.default_rng(seed).lognormal(5, 1.5, n_rows)
        return customers(seed, n_rows).assign(debt=skewed)

    model = fitted(read(month(100, 600), categories=True))
    for n_rows in 2, 20, 300:
        assert drifted(model, model.read(month(seed, n_rows))) == []
    for column, factor in ("spend", 100), ("age", 1 / 12), ("debt", 1e-3):
        new = month(seed, 300)
        new[column] *= factor
        (found,) = drifted(model, model.read(new))
        assert (found.column, found.mean) == (column, pytest.approx(new[column].mean()))

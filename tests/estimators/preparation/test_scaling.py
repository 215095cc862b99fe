import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.preprocessing import StandardScaler

from gpukmeans import InputError, KMeans, Preparation, Prepared, load_model, metrics, read

RNG = np.random.default_rng(0)
PEAKS = np.exp(-0.5 * ((np.arange(30) - RNG.choice([8, 11], (200, 1))) / 3) ** 2)
SPECTRA = PEAKS * RNG.uniform(1, 9, (200, 1)) + RNG.normal(0, 1e-3, PEAKS.shape)
INCOME_AMONG_60 = RNG.normal(0, 1, (200, 60)) + np.eye(60)[7] * RNG.normal(5e4, 1e4, (200, 1))


def named(X, pattern):
    """``None`` leaves the columns without names."""
    names = pattern and [pattern.format(at + 400) for at in range(X.shape[1])]
    return pd.DataFrame(X, columns=names)


@pytest.mark.parametrize("pattern", [None, "q{}"])
@pytest.mark.parametrize("X", [INCOME_AMONG_60, load_wine().data, load_breast_cancer().data])
def test_columns_in_different_units_are_standardised(X, pattern):
    rows = Preparation().fit_transform(named(X, pattern))
    np.testing.assert_allclose(rows, StandardScaler().fit_transform(X), atol=1e-10)


@pytest.mark.parametrize(
    ("X", "pattern"),
    [
        (load_digits().data, None),
        (SPECTRA, "v{}"),
        (SPECTRA[:, ::6], "{}"),
        (SPECTRA[:, ::6], "{} nm"),
        (RNG.normal(0, np.geomspace(1, 0.1, 8), (200, 8)), "f{}"),
        (RNG.normal(0, [1, 0.01, 0.001], (200, 3)), "pc{}"),
    ],
)
def test_columns_of_one_kind_keep_their_scale(X, pattern):
    data = read(named(X, pattern))
    assert not data.standardize
    assert Preparation().fit_transform(data) is data.X


def test_genes_keep_their_scale_but_transposed_amounts_do_not(rng):
    kind = np.arange(30) % 2
    genes = rng.normal(size=(2000, 30)) * rng.uniform(1, 20, (2000, 1))
    genes[:60] += 100 * kind
    names = ["".join(rng.choice(list("ABCDEFGH"), 9)) for _ in genes]
    frame = pd.DataFrame({"gene": names} | {f"S{at}": each for at, each in enumerate(genes.T)})
    data = read(frame, transpose=True)
    assert not data.standardize
    assert metrics.ari(kind, Prepared(KMeans(2, random_state=0)).fit(data).labels_) == 1
    frame.iloc[0, 1:] *= 1000
    assert read(frame, transpose=True).standardize


def test_a_spectrum_keeps_its_shape_beside_a_flag():
    frame = named(SPECTRA, "{}").assign(washed=np.arange(200) % 2 == 0)
    ratios = Preparation().fit_transform(frame)[:, :30].std(axis=0) / SPECTRA.std(axis=0)
    np.testing.assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize(
    "words", [(0, 1), (1, 2), (False, True), ("no", "Yes"), ("N", "Y"), ("FALSCH", "WAHR")]
)
def test_a_rare_flag_does_not_take_a_cluster(words, rng):
    segment, is_set = np.arange(400) % 3, np.arange(400) % 25 == 0
    frame = pd.DataFrame({"age": rng.normal(30 + 20 * segment, 2)})
    frame.assign(vip=np.array(words)[is_set * 1]).to_csv("t.csv", index=False)
    model = Prepared(KMeans(3, random_state=0)).fit(read("t.csv"))
    expected = Prepared(KMeans(3, random_state=0)).fit(frame.assign(vip=is_set * 1.0))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    assert metrics.ari(is_set, model.labels_) < 0.1
    assert metrics.purity(segment, model.labels_) > 0.99


def test_standardize_overrules_the_kinds(rng):
    frame = pd.DataFrame(rng.uniform(0, 50, (99, 2)), columns=["lat", "lon"])
    frame["vip"] = rng.random(99) < 0.1
    expected = StandardScaler().fit_transform(frame)
    np.testing.assert_allclose(Preparation(True).fit_transform(frame), expected)
    np.testing.assert_array_equal(Preparation(False).fit_transform(frame), frame.to_numpy(float))


def test_logarithms_are_taken_and_undone(rng):
    amounts = np.c_[rng.lognormal(5, 2, 99).round(), rng.integers(-900, 900, 99)]
    amounts[0] = 0
    frame = pd.DataFrame({"id": range(99), "spend": amounts[:, 0], "balance": amounts[:, 1]})
    preparation = Preparation(log="Spend,3")
    rows = preparation.fit_transform(frame)
    expected = StandardScaler().fit_transform(np.sign(amounts) * np.log1p(abs(amounts)))
    np.testing.assert_allclose(rows, expected, atol=1e-12)
    np.testing.assert_allclose(preparation.inverse_transform(rows), amounts, atol=1e-9)


def test_a_logarithm_is_not_dwarfed_by_the_columns_that_it_was_like(rng):
    rows = Preparation(log="x400").fit_transform(named(rng.uniform(1, 900, (99, 3)), "x{}"))
    np.testing.assert_allclose(rows.std(axis=0), 1, atol=0.1)


def test_tiny_amounts_are_tamed_too(rng):
    amounts = rng.lognormal(-15, 2, (500, 1))
    rows = Preparation(log=1).fit_transform(amounts)
    assert np.corrcoef(rows[:, 0], np.log(amounts[:, 0]))[0, 1] > 0.999


@pytest.mark.parametrize(("name", "cause"), [("member", "a flag"), ("id", "not a feature")])
def test_only_a_measurement_has_a_logarithm(customers, name, cause):
    with pytest.raises(InputError, match=f"'{name}' .* is {cause}"):
        Preparation(log=name).fit(customers)


def test_a_weight_counts_as_copies_of_its_row(customers, rng):
    frame = customers.drop(columns=["id", "name"]).assign(lat=rng.normal(50, 1, 300), lon=1.5)
    frame.loc[::9, "age"] = None
    counts = rng.integers(0, 4, 300) * (1 + (frame["plan"] == "max"))
    weighted = read(frame.assign(n=counts), weights="n", categories=True)
    copied = read(frame.loc[frame.index.repeat(counts)], categories=True)
    ours, theirs = (
        Prepared(KMeans(3, random_state=0), Preparation(log="spend")).fit(data)
        for data in (weighted, copied)
    )
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    np.testing.assert_allclose(
        ours.preparation.transform(frame), theirs.preparation.transform(frame), atol=1e-6
    )


@pytest.mark.parametrize(("weight", "said"), [(-1, "-1.0 in row 6"), (None, "no value in row 6")])
def test_a_bad_weight_is_named(customers, weight, said):
    customers.loc[5, "spend"] = weight
    with pytest.raises(InputError, match=f"'spend' .* {said}"):
        read(customers, weights="spend")


def test_columns_to_log_may_be_a_frames_own_index(rng, tmp_path):
    frame = pd.DataFrame(rng.lognormal(size=(30, 3)), columns=["rent", "pay", "debt"])
    model = Prepared(KMeans(2, random_state=0), Preparation(log=frame.columns[:2]))
    distances = model.fit_transform(frame)
    model.save(tmp_path / "m.npz")
    loaded = load_model(tmp_path / "m.npz")
    assert loaded.preparation.log == ["rent", "pay"]
    np.testing.assert_array_equal(loaded.transform(frame), distances)


def test_blocks_prepared_in_threads_give_the_rows_of_one_block(rng, monkeypatch):
    frame = pd.DataFrame({"pay": rng.lognormal(size=500), "plan": rng.choice([*"abc"], 500)})
    frame = frame.assign(age=np.where(rng.random(500) < 0.1, np.nan, rng.normal(40, 9, 500)))
    data = read(frame, categories=True)
    preparation = Preparation(log="pay").fit(data)
    expected = preparation.transform(data)
    monkeypatch.setattr("gpukmeans.files.blocks._BLOCK_CELLS", 99)
    np.testing.assert_array_equal(preparation.transform(data), expected, strict=True)

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

from gpukmeans import (
    PCA,
    ClusteringWarning,
    InputError,
    KMeans,
    KMedians,
    MiniBatchKMeans,
    Prepared,
    fit_many,
    progress,
)
from gpukmeans.backends import scheduling
from gpukmeans.estimators.stacked import fit_stacked
from tests import reference
from tests.agreement import same_fit
from tests.samples import blobs

START = np.vstack([np.eye(3), -np.eye(2, 3)])


def problems(count=24, n=60, d=3, dtype="f4", seed=0):
    return np.random.default_rng(seed).uniform(-3, 3, (count, n, d)).round(2).astype(dtype)


def check(model, tables):
    fitted = fit_many(model, tables)
    assert len(fitted) == len(tables)
    assert not hasattr(model, "labels_")
    for each, table in zip(fitted, tables, strict=True):
        same_fit(each, clone(model).fit(table))
    return fitted


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "params",
    [
        {"n_init": 1, "refine": False},
        {"n_init": 3, "refine": False, "tol": 0.05},
        {"init": "random", "n_init": 2, "tol": 0},
        {"init": "random", "max_iter": 2},
        {"init": START, "max_iter": 0},
        {"init": START},
    ],
)
def test_a_stack_gives_each_problem_the_bits_of_its_own_fit(params, dtype):
    model, tables = KMeans(5, random_state=3, **params), problems(dtype=dtype)
    tables[::2] *= 1000 if isinstance(model.init, str) else 1  # These need other grids.
    assert len(fit_stacked([clone(model) for _ in tables], list(tables))) < len(tables) / 2
    fitted = check(model, tables)
    for each, table in zip(fitted, tables, strict=True):
        nearest = reference.distances(table, each.cluster_centers_, "euclidean").argmin(axis=1)
        assert (each.labels_ == nearest).all()
    assert not np.shares_memory(fitted[0].cluster_centers_, fitted[2].cluster_centers_)


@pytest.mark.parametrize("seed", range(4))
def test_ties_and_emptied_clusters_in_a_stack(seed):
    tables = np.random.default_rng(seed).integers(4, size=(30, 25, 2)).astype(float)
    check(KMeans(6, init="random", n_init=2, random_state=seed), tables)
    check(KMeans(6, n_init=2, refine=False, random_state=seed), tables)


@pytest.mark.parametrize(
    "model", [KMeans(3), KMeans(3, metric="cosine"), KMedians(3), MiniBatchKMeans(3)], ids=repr
)
def test_tables_of_any_shape_and_kind(model):
    tables = [blobs(40, 2, 3), blobs(90, 5, 3).tolist(), csr_array(blobs(50, 4, 3))]
    check(model.set_params(random_state=0), tables)


def test_other_estimators_and_frames():
    frame = pd.DataFrame(blobs(40, 3, 2), columns=["a", "b", "c"])
    (fitted,) = fit_many(PCA(2), [frame])
    assert (fitted.components_ == PCA(2).fit(frame).components_).all()
    assert fitted.feature_names_in_.tolist() == ["a", "b", "c"]
    assert fit_many(KMeans(2), []) == []


def test_a_model_within_a_model_is_copied_too():
    tables, model = problems(3), Prepared(KMeans(3, n_init=1, refine=False))
    fitted = fit_many(model, tables)
    assert not hasattr(model, "labels_")
    for each, table in zip(fitted, tables, strict=True):
        same_fit(each.model, clone(each).fit(table).model)


def test_copies_keep_the_kind_of_output():
    (fitted,) = fit_many(PCA(2).set_output(transform="pandas"), problems(1))
    assert isinstance(fitted.transform(problems(1)[0]), pd.DataFrame)


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0)])
def test_each_copy_holds_the_seed_that_repeats_it(seed):
    tables = problems()
    fitted = fit_many(KMeans(4, n_init=1, refine=False, random_state=seed), tables)
    same_fit(fitted[5], clone(fitted[5]).fit(tables[5]))


@pytest.mark.parametrize("refine", [False, "auto"])
def test_an_error_names_its_problem(refine):
    tables = problems()
    tables[17, 4, 1] = np.nan
    with pytest.raises(InputError, match=r"problems\[17\]: X has NaN at row 4, column 1"):
        fit_many(KMeans(3, n_init=1, refine=refine), tables)
    with pytest.raises(InputError, match=r"problems\[1\]: n_clusters=3 is more than the 2 rows"):
        fit_many(KMeans(3, refine=refine), [tables[0], tables[0, :2]])


def test_what_is_no_list_of_problems():
    for given in (problems()[0], 3, csr_array(np.eye(3)), {"a": np.eye(3)}):
        with pytest.raises(InputError, match="3-D array or a list"):
            fit_many(KMeans(2), given)
    with pytest.raises(InputError, match="Give an estimator"):
        fit_many(KMeans, problems())


def test_too_few_distinct_rows_are_warned_of():
    tables = problems()
    tables[3] = tables[3, 0]
    with pytest.warns(ClusteringWarning, match="1 distinct row"):
        fit_many(KMeans(3, refine=False), tables)


@pytest.mark.parametrize("model", [KMeans, KMedians])
def test_fits_and_restarts_side_by_side_keep_their_bits(model, monkeypatch):
    tables = [blobs(300 + 10 * i, 4, 6) for i in range(5)]
    weights = np.arange(300) % 3
    model = model(6, n_init=5, refine=False, random_state=1)
    in_turn = fit_many(model, tables), clone(model).fit(tables[0], sample_weight=weights)

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr(scheduling, "_WORK_FOR_A_THREAD", 1000)
    events = []
    with progress.follow(events.append):
        together = fit_many(model, tables), clone(model).fit(tables[0], sample_weight=weights)
    assert [each.done for each in events if each.stage == "start"] == [*range(5)] * 2
    assert "iterating" not in {each.stage for each in events}  # They did run side by side.
    for ours, theirs in zip([*together[0], together[1]], [*in_turn[0], in_turn[1]], strict=True):
        same_fit(ours, theirs)

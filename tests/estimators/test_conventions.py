"""What code written for scikit-learn relies on."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_clusterer
from sklearn.cluster import Birch
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from gpukmeans import InputError, KMeans, KMedians, MiniBatchKMeans, kmeans_plusplus, load_model
from tests.samples import blobs

every_model = pytest.mark.parametrize("model", [KMeans, KMedians, MiniBatchKMeans])

# These shuffle the rows, which changes the random start. scikit-learn excuses its own k-means too.
EXCUSED = {
    f"check_sample_weight_equivalence_on_{kind}_data": "the start depends on the rows' order"
    for kind in ("dense", "sparse")
}


@every_model
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(model):
    results = estimator_checks.check_estimator(model(3), expected_failed_checks=EXCUSED)
    assert sum(result["status"] == "passed" for result in results) > 40


@every_model
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_clustering",
        "check_clusterer_compute_labels_predict",
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_checks_that_check_estimator_leaves_out(model, check):
    assert getattr(estimator_checks, check)(model.__name__, model(2)) is None


@every_model
def test_pipeline_search_clone_and_pickle(model):
    X = blobs(300, 3, 4, spread=20)
    pipeline = make_pipeline(StandardScaler(), model(random_state=0))
    parameter = f"{model.__name__.lower()}__n_clusters"
    search = GridSearchCV(pipeline, {parameter: [1, 4]}, cv=2).fit(X)
    assert search.best_params_ == {parameter: 4}
    assert is_clusterer(model())
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()
    assert (clone(search.best_estimator_).fit_predict(X) == search.predict(X)).all()


def test_scikit_learns_own_arguments_are_taken(capsys):
    X = blobs(100, 2, 3)
    plain = KMeans(3, n_init=1, random_state=0).fit(X)
    loud = KMeans(3, n_init=1, random_state=0, algorithm="elkan", copy_x=False, verbose=1).fit(X)
    assert (loud.labels_ == plain.labels_).all()
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line == f"Iteration {plain.n_iter_}, inertia {plain.inertia_}"


def test_kmeans_plusplus_takes_norms_and_refuses_trials():
    X = blobs(50, 2, 3)
    _, indices = kmeans_plusplus(X, 3, random_state=0, x_squared_norms=(X * X).sum(axis=1))
    assert (indices == kmeans_plusplus(X, 3, random_state=0)[1]).all()
    with pytest.raises(InputError, match="n_local_trials"):
        kmeans_plusplus(X, 3, n_local_trials=1)


def test_numpys_global_seed_is_honoured():
    X, fits = blobs(200, 2, 30), []
    for _ in range(2):
        np.random.seed(5)  # noqa: NPY002
        fits.append(KMeans(9, n_init=1).fit(X).inertia_)
    assert fits[0] == fits[1]


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(blobs(50, 2, 2), columns=["a", "b"])
    model = KMeans(2).fit(frame)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="same order"):
        model.predict(frame[["b", "a"]])


def test_repr_shows_what_was_changed():
    assert repr(KMedians(3, tol=0)) == "KMedians(n_clusters=3, tol=0)"


@every_model
def test_an_unfitted_model_says_so(model, tmp_path):
    for call in (model().predict, model().transform, model().score, model().nearest):
        with pytest.raises(NotFittedError, match="Call fit first"):
            call([[0.0]])
    with pytest.raises(NotFittedError):
        model().save(tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_weights_are_routed_to_fit_and_score():
    X = blobs(120, 2, 3)
    weights = np.random.default_rng(0).uniform(0.1, 9, len(X))
    alone = KMeans(3, random_state=0).fit(X, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(3, random_state=0)
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            make_pipeline(model).fit(X, sample_weight=weights)
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline("passthrough", model).fit(X, sample_weight=weights)
        assert pipeline.score(X, sample_weight=weights) == -alone.inertia_
        search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 3]}, cv=2)
        assert search.fit(X, sample_weight=weights).best_params_ == {"kmeans__n_clusters": 3}


def test_a_subclass_may_have_other_parameters(tmp_path):
    class Segments(KMeans):
        def __init__(self, count=2, note=""):
            super().__init__(count, random_state=0)
            self.count, self.note = count, note

    X = blobs(60, 2, 3)
    model = clone(Segments(3)).fit(X)
    assert (repr(model), model.inertia_) == (
        "Segments(count=3)",
        KMeans(3, random_state=0).fit(X).inertia_,
    )
    model.save(tmp_path / "model.npz")
    assert (load_model(tmp_path / "model.npz").predict(X) == model.labels_).all()


def test_birch_takes_a_model_for_its_last_step():
    assert len(set(Birch(n_clusters=KMeans(3)).fit_predict(blobs(200, 2, 3, spread=20)))) == 3


@pytest.mark.parametrize(
    "trigger", ["import sklearn.cluster", "assert 'Mine' in old._repr_html_()"]
)
def test_models_made_before_scikit_learn_is_imported_become_its_own(trigger):
    script = f"""
import pickle, sys
from gpukmeans import KMeans

class Mine(KMeans):
    def fit(self, X, y=None, extra=None): ...

old, kept = Mine(3).set_params(tol=0), pickle.dumps(KMeans(4))
before = repr(old), old.get_params()
assert "sklearn" not in sys.modules
{trigger}
import inspect, sklearn
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin, clone
for kind in BaseEstimator, ClusterMixin, TransformerMixin:
    assert isinstance(old, kind) and isinstance(pickle.loads(kept), kind)
assert before == (repr(clone(old)), old.get_params())
assert "class BaseEstimator" in sklearn.base.__loader__.get_source("sklearn.base")
sklearn.set_config(enable_metadata_routing=True)
print(old.set_fit_request(extra=True).get_metadata_routing().fit.requests)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'extra': True}\n"


def test_it_runs_without_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = None
from gpukmeans import KMeans
assert not hasattr(KMeans(), "_repr_html_")
try:
    KMeans().predict([[0.0]])
except AttributeError as error:
    print(isinstance(error, ValueError), KMeans(1).fit_transform([[0.0], [4.0]]).sum())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "True",
        "4.0",
    ]

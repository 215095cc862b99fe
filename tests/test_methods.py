import numpy as np
import pytest

from gpukmeans import InputError, KMedians, load_model, progress, read
from gpukmeans.methods import ALGORITHMS, Method, cluster_means


@pytest.mark.parametrize("name", ["kmeans", "minibatch", "gradient+spectral"])
def test_a_method_keeps_its_name(name):
    assert str(Method.parse(name)) == name


def test_a_fit_is_the_estimators_own_with_a_cluster_for_each_class():
    data = read("mnist", n_samples=200)
    fit = Method("kmedians").fit(data, random_state=3)
    assert np.array_equal(fit.model.labels_, KMedians(10, random_state=3).fit(data.X).labels_)
    assert fit.rows is data.X


def test_shared_parameters_are_refused_or_sifted():
    params = {"init": "random", "random_state": 1}
    assert Method("spectral").applicable(params) == {"random_state": 1}
    with pytest.raises(InputError, match="init does not apply to spectral"):
        Method("spectral").estimator(**params)


def test_an_empty_cluster_has_no_mean():
    means = cluster_means(np.array([[200], [100], [7]], np.uint8), np.array([0, 0, 2]), 3)
    np.testing.assert_array_equal(means, [[150], [np.nan], [7]])


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_method_does_what_it_declares(name, tmp_path):
    declared, events = ALGORITHMS[name], []
    X = np.random.default_rng(0).normal(size=(4000, 2))
    with progress.follow(events.append, costs=True):
        model = declared.estimator(3, random_state=0).fit(X)
    assert declared.has_centers == hasattr(model, "cluster_centers_")
    if declared.is_full_batch:
        assert any(event.cost == pytest.approx(model.inertia_, rel=1e-2) for event in events)
        middle = getattr(np, declared.center)(X[model.labels_ == 0], axis=0)
        np.testing.assert_allclose(model.cluster_centers_[0], middle, atol=0.05)
    if declared.can_predict:
        model.save(tmp_path / "model.npz")
        assert np.array_equal(load_model(tmp_path / "model.npz").predict(X), model.labels_)

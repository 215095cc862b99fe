import numpy as np
import pytest

from gpukmeans import InputError, KMedians, read
from gpukmeans.methods import Method, cluster_means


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

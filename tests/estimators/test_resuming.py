import numpy as np
import pytest

from gpukmeans import KMeans, KMedians, progress
from tests.samples import blobs


@pytest.mark.parametrize(
    ("kind", "params"),
    [(KMeans, {"tol": 0.003}), (KMeans, {"metric": "cosine"}), (KMedians, {})],
)
@pytest.mark.parametrize("max_iter", [4, 300])
def test_a_fit_resumed_after_any_iteration_ends_with_the_same_bits(kind, params, max_iter):
    X, events = blobs(600, 3, 2), []
    model = kind(7, n_init=1, refine=False, max_iter=max_iter, random_state=0, **params)
    expected = model.fit(X).cluster_centers_
    with progress.follow(events.append, centers=True):
        model.fit(X)
    steps = [event for event in events if event.centers is not None]
    assert [event.done for event in steps] == list(range(1, model.n_iter_ + 1))
    for event in steps:
        resumed = kind(7, init=event.centers, max_iter=event.total - event.done, **params).fit(X)
        np.testing.assert_array_equal(resumed.cluster_centers_, expected)
        assert resumed.inertia_ == model.inertia_

import itertools

import numpy as np
import pytest

from gpukmeans import KMeans, KMedians, progress
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.metric import MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.step import CONVERGED, Rule, State, Tolerance, means, step
from tests import reference
from tests.samples import KINDS, awkward, blobs


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("metric", [SQUARED_EUCLIDEAN, MANHATTAN])
def test_many_steps_in_one_call_give_the_plain_steps_bits(kind, metric):
    X = awkward(kind, 200, 3)
    for tol, weights in (0, None), (1e-2, np.arange(200) % 4 / 3):
        found = []
        for points in (ArrayPoints(X, weights, metric), CpuPoints(X, weights, metric)):
            rule = Rule(means, Tolerance.of(tol * points.variance()), 40)
            centers, labelling, *ending = lloyd(points, X[[0, 1, 1, 2, 3]].astype(float), rule)
            found.append((centers.tobytes(), labelling.costs.tobytes(), *ending))
        assert found[0] == found[1]


def test_steps_after_the_last_change_nothing():
    X = blobs(200, 2, 9)
    points, rule = ArrayPoints(X, None, SQUARED_EUCLIDEAN), Rule(means, Tolerance.of(1e9), 9)
    last = step(points, State.at(X[:3]), rule)
    later = step(points, last, rule)
    assert (later.status, later.n_iter) == (CONVERGED, 1)
    assert (later.centers == last.centers).all()


def test_a_cycle_ends_the_run():
    X = np.random.default_rng(422).exponential(size=(150, 8)) ** 2
    model = KMedians(5, metric="euclidean", init=X[:5], tol=0, max_iter=10_000).fit(X)
    assert not model.converged_
    assert model.n_iter_ < 100
    visited = [model.cluster_centers_]
    for _ in range(model.n_iter_):
        visited.append(reference.lloyd(X, visited[-1], "euclidean", reference.median, 1)[0])
    assert (visited[1] != visited[0]).any()
    assert any((centers == visited[0]).all() for centers in visited[1:])


def test_a_listener_can_have_each_iterations_cost():
    X, events = blobs(500, 2, 9), []
    with progress.follow(events.append, costs=True):
        model = KMeans(5, n_init=1, random_state=0).fit(X)
    costs = [event.cost for event in events if event.stage == "iterating"]
    assert (len(costs), costs[-1]) == (model.n_iter_, model.inertia_)
    assert all(earlier >= later for earlier, later in itertools.pairwise(costs))
    assert model.inertia_ == KMeans(5, n_init=1, random_state=0).fit(X).inertia_

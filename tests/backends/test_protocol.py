"""Each backend's passes against brute force."""

import math

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans.backends import dispatch
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.points import significant
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.backends.cpu.search import assigner, plan
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.metric import (
    COSINE,
    EUCLIDEAN,
    MANHATTAN,
    SQUARED_EUCLIDEAN,
    Conversion,
    Metric,
)
from gpukmeans.core.seeding import SEEDINGS, grow_by_each
from gpukmeans.core.step import Rule, Tolerance, means
from tests import reference
from tests.backends.searching import METRICS, as_if_large, wandering_centers
from tests.samples import KINDS, TYING, awkward, blobs

# Between them, these reach each of the CPU's searches and filters.
SHAPES = [
    (1, 1, 1),
    (30, 5, 3),
    (90, 1, 7),
    (1100, 3, 40),
    (150, 17, 70),
    (130, 101, 5),
    (70, 210, 19),
    (100, 130, 35),
]

every_backend = pytest.mark.parametrize("backend", [ArrayPoints, CpuPoints])
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def large(monkeypatch):
    as_if_large(monkeypatch)


@every_backend
@every_kind
@pytest.mark.parametrize("metric", METRICS)
def test_labels_and_distances_are_the_references(backend, kind, metric):
    for n, d, k in SHAPES:
        X = awkward(kind, n, d)
        X[(X == 0).all(axis=1)] = 1
        points = backend(X, None, METRICS[metric])
        for centers in wandering_centers(points.take(slice(None)), k, np.random.default_rng(d)):
            expected, partition = reference.distances(X, centers, metric), points.partition(centers)
            assert (partition.labels == expected.argmin(axis=1)).all()
        assert (partition.distances() == expected.min(axis=1)).all()
        assert (points.map_distances(centers, lambda table: table) == expected).all()


@every_kind
@pytest.mark.parametrize("metric", METRICS)
def test_lists_of_neighbours_hide_no_nearer_centre(kind, metric, monkeypatch):
    monkeypatch.setattr(plan, "_ROWS_FOR_A_LIST", 1)
    monkeypatch.setattr(plan, "_ROWS_FOR_LISTS", 1)
    monkeypatch.setattr(assigner, "_MANY_NEIGHBORS", 60)
    for n, d, k in (900, 2, 50), (700, 9, 61):
        X = awkward(kind, n, d)
        X[(X == 0).all(axis=1)] = 1
        points = CpuPoints(X, None, METRICS[metric])
        for centers in wandering_centers(points.take(slice(None)), k, np.random.default_rng(d)):
            assert (points.partition(centers).labels == reference.labels(X, centers, metric)).all()
        assert points._assigner.workspace(0)[0].neighbors.size


@every_backend
@every_kind
@pytest.mark.parametrize("metric", METRICS)
def test_ranks_are_the_references(backend, kind, metric):
    for n, d, k, count in (333, 2, 30, 4), (200, 21, 41, 2), (50, 3, 40, 35):
        X = awkward(kind, n, d)
        X[(X == 0).all(axis=1)] = 1
        points = backend(X, None, METRICS[metric])
        *_, centers = wandering_centers(points.take(slice(None)), k, np.random.default_rng(d))
        table, found = reference.distances(X, centers, metric), points.ranked(centers, count)
        assert (found[:, 0] == table.argsort(axis=1, kind="stable")[:, :count]).all()
        assert (found[:, 1] == np.sort(table, axis=1)[:, :count]).all()


def test_a_row_with_no_direction_ranks_the_centres_in_order():
    X = blobs(100, 3, 4)
    X[7] = 0
    points = CpuPoints(X, None, COSINE)
    assert points.ranked(points.take(slice(20, 40)), 3)[7].tolist() == [[0, 1, 2], [2, 2, 2]]


@every_kind
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_few_rows_get_the_references_labels_at_once(kind, metric):
    X = awkward(kind, 60, 37)
    for centers in wandering_centers(X.astype(float), 9, np.random.default_rng(0)):
        labels = dispatch.label_at_once(X[:20], centers, METRICS[metric], "auto")
        if kind == "huge float64":
            assert labels is None
        else:
            assert (labels == reference.labels(X[:20], centers, metric)).all()


def test_ties_among_mostly_zero_terms_go_by_the_reference():
    X = 0.1 * TYING["flags"](np.random.default_rng(0), 60, 45) * np.arange(45) ** 0.5
    centers = np.array([np.roll(X[0], shift) for shift in range(45)])
    rows = np.vstack([np.zeros(45), np.full(45, 0.3), X[1:5]])
    labels = dispatch.label_at_once(rows, centers, SQUARED_EUCLIDEAN, "auto")
    assert (labels == reference.labels(rows, centers, "euclidean")).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize(("d", "k"), [(4, 10), (13, 20), (130, 6), (100, 200)])
def test_any_number_of_rows_may_be_active(dtype, d, k):
    """The last vector of a search is partly padding, and steps leave it at every length."""
    X = (128 + 9 * blobs(2500, d, 3, spread=1)).astype(dtype)
    found = []
    for points in (ArrayPoints(X, None, SQUARED_EUCLIDEAN), CpuPoints(X, None, SQUARED_EUCLIDEAN)):
        solution = lloyd(points, X[:k].astype(float), Rule(means, Tolerance.of(0), 25))
        found.append((solution.centers.tobytes(), solution.labelling.labels.tobytes()))
    assert found[0] == found[1]


@every_backend
@every_kind
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("d", [5, 9])
def test_sums_are_exact_whatever_their_history(backend, kind, weighted, d):
    rng, X = np.random.default_rng(1), awkward(kind, 300, d)
    weights = rng.exponential(size=300) ** 8 * (rng.random(300) < 0.9) if weighted else None
    points = backend(X, weights, SQUARED_EUCLIDEAN)
    weights = np.ones(300) if weights is None else weights
    for _ in range(3):
        labels = rng.integers(4, size=300, dtype=np.int32)
        tally = points.sum_rows(labels, 4)
    terms = X.astype(np.float64) * weights[:, None]
    for cluster, j in np.ndindex(4, d):
        members = labels == cluster
        assert math.fsum([*tally.sums[:, cluster, j], *-terms[members, j]]) == 0
        assert math.fsum([*tally.weights[:, cluster], *-weights[members]]) == 0


@every_backend
@pytest.mark.parametrize("kind", ["bytes", "ties", "float16", "float32", "int64", "huge float32"])
@pytest.mark.parametrize("weighted", [False, True])
def test_medians_are_numpys(backend, kind, weighted):
    rng = np.random.default_rng(2)
    for n, k in (30, 4), (800, 3), (13_000, 3):
        X = awkward(kind, n, 6)
        copies = rng.integers(4, size=n) if weighted else np.ones(n, int)
        points = backend(X, copies / 4 if weighted else None, MANHATTAN)
        labels = np.arange(n, dtype=np.int32) % k
        for moved in (0, n // 10, 2, 0):
            labels[rng.integers(n, size=moved)] = 0
            repeated, owners = X.astype(float).repeat(copies, axis=0), labels.repeat(copies)
            expected = [reference.median(repeated[owners == cluster]) for cluster in range(k)]
            assert (points.medians(labels, k) == expected).all()


@every_kind
@pytest.mark.parametrize("metric", [*METRICS.values(), EUCLIDEAN])
def test_backends_draw_the_same_seeds(kind, metric):
    for d, weights in (
        (2, np.arange(700) % 5 / 3),
        (3, None),
        (9, np.arange(700) % 5 / 3),
        (70, None),
        (200, np.arange(700) % 5 / 3),
    ):
        X = awkward(kind, 700, d)
        for seeding in SEEDINGS.values():
            plain, tuned = (
                seeding(backend(X, weights, metric), 6, np.random.default_rng(3))
                for backend in (ArrayPoints, CpuPoints)
            )
            assert (plain == tuned).all()


def assert_same_costs(X, weights, metric):
    """Some rounds from one row, and then some from several centres that are not rows."""
    found = []
    for backend in ArrayPoints, CpuPoints:
        points, rng = backend(X, weights, metric), np.random.default_rng(0)
        costs = points.costs()
        costs.add(points.take(np.array([1])))
        first = np.concatenate(list(grow_by_each(costs, rng.random((9, 3)))))
        costs.add(points.take(first) * 0.75)
        then = np.concatenate(list(grow_by_each(costs, rng.random((2, 16)))))
        gains = costs.gains(points.take(slice(5)))
        found.append([each.tolist() for each in (first, then, gains, costs.costs)])
    assert found[0] == found[1]


@pytest.mark.parametrize("metric", [*METRICS.values(), EUCLIDEAN])
@pytest.mark.parametrize("kind", TYING)
def test_costs_are_the_same_where_distances_tie(kind, metric):
    for d, dtype in (3, np.float32), (21, np.float32), (21, np.float64), (70, np.float32):
        X = TYING[kind](np.random.default_rng(0), 700, d).astype(dtype)
        for weights in None, np.arange(700) % 5 / 3:
            assert_same_costs(X, weights, metric)


@pytest.mark.parametrize("metric", [SQUARED_EUCLIDEAN, MANHATTAN])
@pytest.mark.parametrize("offset", [1e5, 1e7, 1e9])
def test_pruning_allows_for_rows_that_float32_cannot_tell_apart(metric, offset):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[::3] += offset
    assert_same_costs(X, None, metric)


def test_large_sums_of_whole_numbers_are_still_rechecked():
    """The last row's squares add up to 2^26 - 1, which float32 rounds up, over a cut."""
    X = np.eye(9, k=-1, dtype=np.float32)
    X[-1, :8] = 0, 1, 1, 1, 5, 15, 127, 8191
    points = CpuPoints(X, None, SQUARED_EUCLIDEAN)
    for _ in range(2):  # The first pass shows that it is worth looking for whole numbers.
        costs = points.costs()
        costs.add(points.take(slice(1)))
        assert costs.costs[-1] == 2**26 - 2**18
    assert points._seeding_cache.exact_below > 1


@every_backend
def test_a_cost_is_cut_from_the_references_own_sum(backend):
    """Added in order, the small terms vanish. Added in lanes, they carry the sum over a cut."""
    X = np.zeros((2, 784))
    X[1], X[1, 0] = 0.9 * 2.0**-53, 1 + 2.0**-7 - 2.0**-52
    costs = backend(X, None, MANHATTAN).costs()
    costs.add(X[:1])
    assert costs.costs.tolist() == [0, 1]


@every_backend
@every_kind
def test_variance_is_numpys(backend, kind):
    for d, copies in (4, np.arange(200) % 3), (70, None):
        X, weights = awkward(kind, 200, d), None if copies is None else copies.astype(float)
        expected = (
            X.astype(float).repeat(1 if copies is None else copies, axis=0).var(axis=0).mean()
        )
        found = backend(X, weights, MANHATTAN).variance()
        assert found == significant(expected) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_a_metric_with_no_kernels_gets_its_own_labels(store):
    rng = np.random.default_rng(0)
    X, centers = (
        rng.normal(size=(400, 12)) * (rng.random((400, 12)) < 0.5),
        rng.normal(size=(9, 12)),
    )
    cubes = Metric(lambda x: abs(x) ** 3, distance=Conversion.NONE, cost=Conversion.NONE)
    expected = (abs(X[:, None] - centers) ** 3).sum(axis=2).argmin(axis=1)
    for other in "euclidean", "manhattan":
        assert (expected != reference.labels(X, centers, other)).any()
    found = dispatch.run(
        lambda points: points.partition(centers).labels,
        store(X),
        None,
        cubes,
        device="cpu",
        work=1e12,
    )
    assert (found == expected).all()
    assert dispatch.label_at_once(X[:1], centers, cubes, "cpu") is None

"""The bounded assignment and its parts, against SciPy's solver and brute force."""

import numpy as np
import pytest

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints
from gpukmeans.backends.solver import augment
from gpukmeans.core import transport
from gpukmeans.core.arcs import SHORTLIST, Arcs
from gpukmeans.core.bounded import Limits, first_guess, improved
from gpukmeans.core.metric import COSINE, EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.rounding import whole_rows
from tests import reference
from tests.agreement import same
from tests.samples import KINDS, TYING, blobs


@pytest.mark.parametrize("kind", [*KINDS, *TYING])
def test_the_kernel_lists_the_arcs_that_array_code_does(kind):
    rng = np.random.default_rng(0)
    for metric in SQUARED_EUCLIDEAN, EUCLIDEAN, MANHATTAN, COSINE:
        for n, d, k in (90, 2, 7), (70, 19, 21):
            X = (KINDS | TYING)[kind](rng, n, d).astype(np.float64)
            X[3] = 0
            plain, tuned = ArrayPoints(X, None, metric), CpuPoints(X, None, metric)
            centers, labels = plain.take(np.arange(4, 4 + k)), rng.integers(k, size=n, dtype="i4")
            typical = np.median(plain.map_distances(centers, metric.cost))
            margins = rng.choice([0, 0.1 * typical, typical, np.inf], k)
            for prices in np.zeros(k), typical * rng.random(k) * (rng.random(k) < 0.7):
                asked = centers, prices, labels, margins
                for parts in zip(tuned.shortlist(*asked), plain.shortlist(*asked), strict=True):
                    same(*parts, "arcs")


def test_a_shortlist_holds_the_cheapest_centres_within_the_margin_and_the_rows_own():
    rng, X = np.random.default_rng(1), blobs(200, 3, 4)
    prices, labels, margins = rng.random(9), rng.integers(9, size=200), 30 * rng.random(9)
    arcs = ArrayPoints(X, None, SQUARED_EUCLIDEAN).shortlist(X[:9], prices, labels, margins)
    costs, expected = reference.distances(X, X[:9]), []
    for row, (priced, own) in enumerate(zip(costs + prices, labels, strict=True)):
        best = priced.argsort()[:SHORTLIST]
        listed = sorted({own, *best[priced[best] <= priced.min() + margins[own]]})
        expected += [(row, c, costs[row, c]) for c in listed if len(listed) > 1]
    assert list(zip(*arcs, strict=True)) == expected


def _assigned(X, centers, least, most, solver=augment):
    points, limits = CpuPoints(X, None, SQUARED_EUCLIDEAN), Limits(least, most, None, solver)
    return improved(points, limits, centers, first_guess(points, limits, centers))


@pytest.mark.parametrize("seed", range(12))
def test_the_assignment_is_the_optimum(seed):
    rng = np.random.default_rng(seed)
    n, k = [(60, 30), (301, 9), (700, 4)][seed % 3]
    kinds = [blobs(n, 2, 3, seed, spread=50), rng.integers(3, size=(n, 2)) * 1.0]
    X = [*kinds, rng.standard_cauchy((n, 5)), np.ones((n, 2))][seed % 4]
    centers, costs = X[:k] + 0.0, reference.distances(X, X[:k])
    for least, most in (n // k, -(-n // k)), (n // k // 2, n), (0, 3 * n // k // 2):
        labels = _assigned(X, centers, least, most).labels
        sizes = np.bincount(labels, minlength=k)
        assert least <= sizes.min() <= sizes.max() <= most
        best = reference.least_bounded_cost(costs, least, most)
        assert costs[np.arange(n), labels].sum() == pytest.approx(best, rel=1e-9)


def test_rounds_go_on_while_they_find_new_arcs(monkeypatch):
    """Rows that tie list the same few centres, so a thousand centres take over 100 rounds."""
    monkeypatch.setattr("gpukmeans.core.bounded._PATIENT_ROUNDS", 2)
    rng = np.random.default_rng(0)
    X, centers = rng.integers(4, size=(60, 1)) * 1.0, 3 * rng.random((60, 1))
    costs, labels = reference.distances(X, centers), _assigned(X, centers, 1, 1).labels
    best = reference.least_bounded_cost(costs, 1, 1)
    assert costs[np.arange(60), labels].sum() == pytest.approx(best, rel=1e-9)


def test_prices_prove_a_larger_assignment_the_optimum():
    X = blobs(30_000, 6, 11, spread=2)
    found = _assigned(X, X[:40], 700, 800)
    priced, sizes = reference.distances(X, X[:40]) + found.prices, np.bincount(found.labels)
    assert np.allclose(priced[np.arange(len(X)), found.labels], priced.min(axis=1), 0, 1e-9)
    assert set(sizes[found.prices > 1e-9]) == {800}
    assert set(sizes[found.prices < -1e-9]) == {700}
    assert 700 <= sizes.min() <= sizes.max() <= 800


def test_the_solver_goes_on_after_a_pause(monkeypatch):
    X, calls = blobs(80, 2, 2), []
    expected = _assigned(X, X[:5], 16, 16).labels
    monkeypatch.setattr(transport, "_EDGES_BEFORE_A_PAUSE", 0)

    def solver(*arguments):
        calls.append(transport.augment(*arguments))
        return calls[-1]

    same(_assigned(X, X[:5], 16, 16, solver).labels, expected, "labels")
    assert calls.count(False) > 5


def test_a_trace_of_a_row_on_the_way_does_not_slow_its_move():
    """Rounding can make the path through cluster 1, which holds one unit of it, the shortest."""

    def in_one_call(*workspace):
        assert transport.augment(*workspace)
        return True

    weight = 10**15
    for costs in np.sort(np.random.default_rng(0).lognormal(size=(100, 3))):
        arcs = Arcs(np.zeros(3, np.int64), np.arange(3, dtype=np.int32), costs)
        flows, loads = np.array([weight, 1, 0]), np.array([2 * weight, weight, 0])
        prices = -costs * [1, 1, 0]
        transport.solve(arcs, flows, loads, (weight, weight), prices, np.zeros(3), in_one_call)
        assert flows.tolist() == [0, 1, weight]


@pytest.mark.parametrize("seed", range(20))
def test_rounding_changes_each_load_by_less_than_one_row(seed):
    rng = np.random.default_rng(seed)
    shares = rng.integers(1, 100, (rng.integers(1, 25), 8))
    shares *= rng.random(shares.shape).argsort(axis=1) < rng.integers(2, 5, (len(shares), 1))
    rows, clusters = shares.nonzero()
    chosen = whole_rows(rows.tolist(), clusters.tolist(), shares[rows, clusters].tolist())
    labels, weights = [chosen[row] for row in range(len(shares))], shares.sum(axis=1)
    assert shares[np.arange(len(shares)), labels].all()
    assert abs(np.bincount(labels, weights, 8) - shares.sum(axis=0)).max() < weights.max()

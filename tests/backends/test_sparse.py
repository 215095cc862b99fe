"""Sparse rows in each backend: the array code against brute force, the others against its bits."""

import contextlib

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans.backends.cpu.sparse import CpuSparsePoints
from gpukmeans.backends.sparse import SparsePoints, SparseRows
from gpukmeans.core.arrays import to_host
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.metric import COSINE, EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.seeding import SEEDINGS
from gpukmeans.core.step import Rule, State, Tolerance, means, medians, step, unit_means
from tests import fake_gpu, reference
from tests.backends.searching import METRICS
from tests.samples import KINDS, awkward

VARIANTS = [
    (SQUARED_EUCLIDEAN, means),
    (COSINE, unit_means),
    (MANHATTAN, medians),
    (EUCLIDEAN, medians),
]


def ragged(n_rows=70, n_columns=40, seed=0):
    """Columns from full to unused, with both signs, an empty row and some equal rows."""
    rng = np.random.default_rng(seed)
    stored = rng.random((n_rows, n_columns)) < np.linspace(1, -0.3, n_columns) ** 3
    X = stored * rng.normal(0.5, 1, stored.shape)
    X[3], X[5:8] = 0, X[4]
    return X


@pytest.fixture(params=["array", "cpu", "cuda"])
def bind(request):
    """Makes points on each backend, with blocks so small that every pass takes several."""
    on_gpu = request.param == "cuda"
    with fake_gpu.installed() if on_gpu else contextlib.nullcontext() as machine:
        xp = machine.cupy if on_gpu else np
        kind = CpuSparsePoints if request.param == "cpu" else SparsePoints

        def bind(X, metric, weights=None):
            weights = None if weights is None else xp.asarray(weights)
            points = kind(SparseRows.of(csr_array(X), xp), weights, metric)
            points.block_cells = 1500 if on_gpu else 300
            return points

        yield bind


def plain(X, metric, weights=None):
    return SparsePoints(SparseRows.of(csr_array(X)), weights, metric)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize(("k", "scale"), [(3, 1), (19, 1), (3, 1e-140), (3, 1e-21), (3, 1e19)])
def test_distances_are_one_set_of_bits_close_to_brute_force(bind, name, k, scale):
    X, metric = np.delete(ragged(), 3, axis=0) * scale, METRICS[name]
    points = bind(X, metric)
    # Rows as centres make zeros, and centres a last digit apart make near ties.
    centers = to_host(points.take(points.xp.arange(k)))
    centers[1] = np.nextafter(centers[0], np.inf) * (centers[0] != 0)
    table = to_host(points.map_distances(points.xp.asarray(centers), lambda block: block))
    expected = reference.distances(X, centers, name)
    np.testing.assert_allclose(table, expected, rtol=1e-14, atol=1e-30 * (name == "cosine"))
    assert (table == plain(X, metric).map_distances(centers, lambda block: block)).all()
    partition = points.partition(points.xp.asarray(centers))
    assert (to_host(partition.labels) == table.argmin(axis=1)).all()
    assert (to_host(partition.distances()) == table.min(axis=1)).all()


def test_a_huge_column_hides_no_small_one(bind):
    points = bind(np.array([[1.7e9, 0, 0], [1.7e9, 1, 0]]), SQUARED_EUCLIDEAN)
    centers = points.xp.asarray([[1.7e9, 0.5, 0.25], [1.7e9, 0, 1e-30], [1.7e9, 0, 0]])
    table = to_host(points.map_distances(centers, lambda block: block))
    assert table[:, 0].tolist() == [0.3125, 0.3125]
    assert table[0, 1] > table[0, 2] == 0


@pytest.mark.parametrize(("metric", "update"), VARIANTS)
@pytest.mark.parametrize(("init", "weighted"), [("k-means++", False), ("k-means||", True)])
def test_every_backend_makes_the_same_fit(bind, metric, update, init, weighted):
    X, weights = ragged().astype("f8" if weighted else "f4"), np.arange(70) % 4 / 3

    def fit(points):
        start = points.take(SEEDINGS[init](points, 4, np.random.default_rng(0)))
        start[3] = start[0]  # This calls for a refill.
        found = lloyd(points, start, Rule(update, Tolerance.of(1e-4 * points.variance()), 6))
        return [to_host(each).tolist() for each in (found.centers, *found.labelling[:3])], found[2:]

    given = X, metric, weights if weighted else None
    assert fit(bind(*given)) == fit(plain(*given))


@pytest.mark.parametrize("weights", [None, np.arange(70) % 3 * 1.0])
def test_medians_count_the_zeros(bind, weights):
    X, labels = ragged(), np.arange(70, dtype=np.int32) // 6 % 4
    points, copies = bind(X, MANHATTAN, weights), 1 if weights is None else weights.astype(int)
    found = to_host(points.medians(points.xp.asarray(labels), 5))
    X, labels = X.repeat(copies, axis=0), labels.repeat(copies)
    assert (found[:4] == [reference.median(X[labels == each]) for each in range(4)]).all()


@pytest.mark.parametrize(("metric", "update"), VARIANTS[:2])
@pytest.mark.parametrize("shift", [0, 0.05])
def test_fused_steps_give_the_bits_of_the_plain_step(metric, update, shift):
    X, weights = ragged(400), np.random.default_rng(1).random(400)
    rule, slow = Rule(update, Tolerance.of(shift), 99), plain(X, metric, weights)
    expected = start = State.at(slow.take(slice(10, 19)))
    for _ in range(30):
        expected = step(slow, expected, rule)
    found = CpuSparsePoints(slow.rows, weights, metric).advance(start, rule, 30)
    assert expected.n_iter > 3
    assert [each.tolist() for each in found] == [each.tolist() for each in expected]


@pytest.mark.parametrize(("metric", "update"), VARIANTS[::2])
def test_unused_columns_change_nothing(bind, metric, update):
    X, columns = ragged(), np.arange(40) * 499
    wide, start = np.zeros((70, 20_000)), np.zeros((4, 20_000))
    wide[:, columns], start[:, columns] = X, X[10:14]
    start[:, 1] = 0.25
    rule, points = Rule(update, Tolerance.of(0), 50), bind(wide, metric)
    found = lloyd(points, points.xp.asarray(start), rule)
    expected = lloyd(plain(X, metric), X[10:14], rule)
    centers = to_host(found.centers)
    assert (centers[:, columns] == expected.centers).all()
    assert np.count_nonzero(centers) == np.count_nonzero(expected.centers)
    assert (found.n_iter, found.labelling.inertia) == (expected.n_iter, expected.labelling.inertia)


def test_map_and_reduce_see_every_row_in_bounded_blocks(bind):
    X = ragged().astype(np.float32)
    points = bind(X, SQUARED_EUCLIDEAN)

    def dense(block):
        assert block.dtype == np.float32
        assert block.size <= points.block_cells
        assert isinstance(block, csr_array) == (points.xp is np)
        return block.toarray() if isinstance(block, csr_array) else block

    assert (to_host(points.map(dense)) == X).all()
    matches = points.reduce(
        lambda block, rows: ((to_host(dense(block)) == X[rows]).sum(),), np.arange(len(X)), 0
    )
    assert matches == (X.size,)


def test_a_subset_holds_the_rows_asked_for(bind):
    X, wanted = ragged(), [69, 3, 0, 69, 3]
    points = bind(X, SQUARED_EUCLIDEAN)
    subset = points.subset(points.xp.asarray(wanted))
    assert (to_host(subset.take(points.xp.arange(5))) == X[wanted]).all()


def test_the_first_bad_cell_is_found(bind):
    X = ragged()
    X[4, 0] = X[9, 1] = -np.inf
    points = bind(X, SQUARED_EUCLIDEAN)
    assert (points.extent.largest, points.first_nonfinite()) == (np.inf, (4, 0, -np.inf))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", METRICS)
@np.errstate(over="ignore")
def test_the_filter_and_the_margins_lose_no_nearest_centre(kind, name):
    X = awkward(kind, 150, 12).astype(np.float64) * (ragged(150, 12) != 0)
    X[:, 0] = awkward(kind, 150, 1, seed=1)[:, 0]
    slow = plain(X, METRICS[name])
    rule = Rule(unit_means if name == "cosine" else means, Tolerance.of(0), 99)
    for k in 1, 3, 9, 37:
        start = State.at(slow.take(slice(10, 10 + k)))
        found = CpuSparsePoints(slow.rows, None, slow.metric).advance(start, rule, 8)
        expected = slow.advance(start, rule, 8)
        assert [each.tolist() for each in found] == [each.tolist() for each in expected]

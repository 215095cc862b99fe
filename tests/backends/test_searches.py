"""Every search, filter and vector kernel of the CPU backend, in few compilations.

Their code depends on the instruction set, so ``.ci/run`` runs this file again for other targets.
"""

import os

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import progress
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.cpu import CpuPoints, work_queue
from gpukmeans.backends.cpu.centred import CpuCentred
from gpukmeans.backends.cpu.search import elkan, hamerly, plan, yinyang, yinyang_int8
from gpukmeans.backends.cpu.search.brute_force import BruteForceAssigner
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_BYTES, MULTIPLIES_PAIRS, REGISTER_BYTES
from gpukmeans.backends.cpu.sparse import CpuSparsePoints
from gpukmeans.backends.sparse import SparsePoints, SparseRows
from gpukmeans.core.lloyd import lloyd
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.core.step import Rule, Tolerance, means
from tests import reference
from tests.backends.searching import METRICS, as_if_large, wandering_centers
from tests.samples import awkward

# Each dtype is a compilation of its own, so these are all float32.
FLOATS = ["float32", "far float32", "tiny float32", "huge float32", "outliers"]
BYTES = ["bytes", "ties"]

every_metric = pytest.mark.parametrize("metric", METRICS)


def rows_of(kind, n, d):
    X = awkward(kind, n, d)
    X[(X == 0).all(axis=1)] = 1  # Cosine needs a direction.
    return X


def assert_exact(points, k, metric):
    """Labels against brute force, and then fused steps against the array backend."""
    X, rng = points.rows, np.random.default_rng(k)
    for centers in wandering_centers(points.take(slice(None)), k, rng):
        assert (points.partition(centers).labels == reference.labels(X, centers, metric)).all()
    assert_same_fit(points, ArrayPoints(X, None, points.metric), points.take(slice(0, k)))


def assert_same_fit(tuned, plain, start):
    rule = Rule(means, Tolerance.of(0), 3)
    found, expected = lloyd(tuned, start, rule), lloyd(plain, start, rule)
    assert (found.centers == expected.centers).all()
    assert (found.labelling.labels == expected.labelling.labels).all()
    assert found.labelling.inertia == expected.labelling.inertia


def test_the_target_is_the_one_asked_for():
    expected = {"generic": (16, False), "haswell": (32, True)}.get(os.environ.get("NUMBA_CPU_NAME"))
    if expected is None:
        pytest.skip("NUMBA_CPU_NAME names no target of .ci/run")
    assert expected == (REGISTER_BYTES, MULTIPLIES_PAIRS)


@every_metric
@pytest.mark.parametrize(
    ("search", "kinds", "d", "k", "may_quantize", "n_groups"),
    [
        (hamerly, FLOATS, 3, 9, False, 1),
        (hamerly, FLOATS, 17, 21, True, 1),
        (elkan, FLOATS, 101, 7, False, 7),
        (elkan, FLOATS, 131, 7, True, 7),
        (elkan, BYTES, 131, 7, True, 7),
        (yinyang, FLOATS, 131, 100, True, 3),
        (yinyang, BYTES, 131, 100, True, 3),
    ],
)
def test_each_search_and_filter_is_exact(
    search, kinds, d, k, may_quantize, n_groups, metric, monkeypatch
):
    as_if_large(monkeypatch)
    quantized = may_quantize and MULTIPLIES_PAIRS and metric != "manhattan"
    for kind in kinds:
        points = CpuPoints(rows_of(kind, 211, d), None, METRICS[metric])
        assert_exact(points, k, metric)
        filter_, bounds, scratch, _ = points._assigner.workspace(0)
        assert type(scratch) is search.Scratch
        assert filter_.centers.dtype == (np.int32 if quantized else np.float32)
        assert len(bounds.lower) == n_groups


@pytest.mark.skipif(not MULTIPLIES_BYTES, reason="this target has no 8-bit products")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("cache_bytes", "most_groups"), [(0, 2), (1 << 20, 4)])
def test_the_int8_stage_is_exact(cache_bytes, most_groups, metric, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.setattr(plan, "_FEWEST_TERMS_FOR_INT8", 0)
    monkeypatch.setattr(plan, "_CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(plan, "_MOST_GROUPS", most_groups)
    for kind in FLOATS + BYTES:
        points = CpuPoints(rows_of(kind, 411, 171), None, METRICS[metric])
        assert_exact(points, 100, metric)
        filter_, bounds, scratch, _ = points._assigner.workspace(0)
        assert type(scratch) is yinyang_int8.Scratch
        assert len(bounds.lower) == most_groups
        assert filter_.int8.cached_rows["step"].any() == (cache_bytes > 0)


def test_int8_allows_for_the_worst_rounding(monkeypatch):
    """Rounding moves each row and its nearest centre straight apart. A rival is 0.1% farther."""
    as_if_large(monkeypatch)
    rng, n, d = np.random.default_rng(0), 150, 400
    whole, signs = rng.integers(-100, 100, (n, d)), rng.choice([-1, 1], (n, d))
    whole[:, 0], signs[:, 0] = 127, 0  # So every step is 1.
    X, nearest = whole + 0.49 * signs, whole + 2.51 * signs
    rivals = X - 2.022 * signs
    # Rows of zeros put the filter's origin there.
    X = np.concatenate([X, np.zeros((2 * n, d))]).astype(np.float32)
    points = CpuPoints(X, None, METRICS["euclidean"])
    labels = points.partition(np.concatenate([rivals, nearest])).labels
    assert (labels[:n] == n + np.arange(n)).all()
    assert (points._assigner.workspace(0)[0].int8 is not None) == MULTIPLIES_BYTES


def test_a_long_labelling_reports_its_rows(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(work_queue, "MOST_WORK", 1)
    X, events = rows_of("float32", 20_000, 131), []
    with progress.follow(events.append):
        CpuPoints(X, None, METRICS["euclidean"]).partition(X[:100].astype(float))
    done = [event.done for event in events if event.stage == "labelling"]
    assert done == sorted(set(done))
    assert 10_000 < done[-1] < 20_000


@every_metric
@pytest.mark.parametrize("d", [2, 9])
def test_hamerly_with_neighbours_is_exact(d, metric, monkeypatch):
    as_if_large(monkeypatch)
    monkeypatch.setattr(plan, "_ROWS_FOR_A_LIST", 1)
    monkeypatch.setattr(plan, "_ROWS_FOR_LISTS", 1)
    points = CpuPoints(rows_of("float32", 700, d), None, METRICS[metric])
    assert_exact(points, 50, metric)
    assert points._assigner.workspace(0)[0].neighbors.size


@every_metric
def test_brute_force_is_exact(metric):
    points = CpuPoints(rows_of("float32", 101, 5), None, METRICS[metric])
    assert_exact(points, 7, metric)
    assert type(points._assigner) is BruteForceAssigner


@every_metric
def test_ranks_are_exact(metric, monkeypatch):
    as_if_large(monkeypatch)
    X = rows_of("float32", 200, 21)
    points = CpuPoints(X, None, METRICS[metric])
    centers = points.take(slice(0, 41))
    expected = reference.distances(X, centers, metric).argsort(axis=1, kind="stable")
    assert (points.ranked(centers, 3)[:, 0] == expected[:, :3]).all()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(
    ("kind", "d"), [("float32", 3), ("float32", 9), ("float32", 70), ("bytes", 70)]
)
def test_seeds_are_the_array_backends(kind, d, metric):
    X = rows_of(kind, 700, d)
    plain, tuned = (
        kmeans_plus_plus(backend(X, None, METRICS[metric]), 9, np.random.default_rng(3))
        for backend in (ArrayPoints, CpuPoints)
    )
    assert (plain == tuned).all()


@every_metric
def test_sparse_fits_are_the_array_backends(metric):
    X = rows_of("float32", 300, 30)
    X[:, 1:] *= np.random.default_rng(0).random((300, 29)) < 0.3
    given = SparseRows.of(csr_array(X)), None, METRICS[metric]
    plain = SparsePoints(*given)
    assert_same_fit(CpuSparsePoints(*given), plain, plain.take(slice(0, 37)))


def test_products_of_bytes_are_exact():
    X = rows_of("bytes", 301, 49)
    assert (CpuCentred.byte_products(X) == (X - 128.0).T @ (X - 128.0)).all()

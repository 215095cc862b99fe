import itertools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import KMeans, KMedians, MiniBatchKMeans, compare_devices, sweep
from gpukmeans.backends import deferral, dispatch
from gpukmeans.core.metric import SQUARED_EUCLIDEAN

X = np.random.default_rng(0).normal(size=(200, 4))


@pytest.fixture
def tuned(monkeypatch):
    """The jobs that reach the tuned backend. The clock stands still, and no deferral outlives."""
    jobs, points_on_cpu = [], dispatch.points_on_cpu
    monkeypatch.setattr(dispatch, "points_on_cpu", lambda *a: jobs.append(a) or points_on_cpu(*a))
    monkeypatch.setattr(deferral, "_seconds_left", deferral._seconds_left)
    monkeypatch.setattr(deferral, "time", SimpleNamespace(perf_counter=lambda: 0.0))
    return jobs


def tick(seconds):
    """Each look at the clock now takes this long."""
    deferral.time.perf_counter = itertools.count(0, seconds).__next__


def outcome(model):
    return model.cluster_centers_.tolist(), model.labels_.tolist(), model.inertia_, model.n_iter_


def test_a_library_caller_gets_the_tuned_backend_at_once(tuned):
    KMeans(2).fit(X[:5])
    assert len(tuned) == 1


@pytest.mark.parametrize(
    "model",
    [KMeans(3), KMeans(3, metric="cosine"), KMedians(3), MiniBatchKMeans(3, batch_size=50)],
    ids=repr,
)
def test_a_fit_is_the_same_deferred_cut_short_or_tuned(tuned, model):
    expected = outcome(model.set_params(random_state=0).fit(X))
    deferral.defer_kernels()
    assert (outcome(model.fit(X)), len(tuned)) == (expected, 1)
    tick(0.1)
    assert (outcome(model.fit(X)), len(tuned)) == (expected, 2)


def test_small_jobs_share_one_allowance(tuned):
    model = KMeans(3).fit(X)
    deferral.defer_kernels(1.0)
    tick(0.05)
    for _ in range(20):
        model.transform(X)
    assert 1 < len(tuned) < 20


@pytest.mark.parametrize("rows", [np.tile(X, (400, 1)), csr_array(X)], ids=["large", "sparse"])
def test_once_a_job_has_needed_the_kernels_every_job_gets_them(tuned, rows):
    deferral.defer_kernels()
    KMeans(8, n_init=1).fit(rows).transform(X)
    assert len(tuned) == 2


def test_a_few_rows_do_not_start_the_kernels_either(tuned):
    deferral.defer_kernels()
    assert dispatch.label_at_once(X[:1], X[:3], SQUARED_EUCLIDEAN, "auto") is None


def test_timings_come_from_one_backend(tuned):
    deferral.defer_kernels()
    tick(0.004)
    runs = sweep(X, np.arange(len(X)) % 3, repeats=20).runs
    assert len(tuned) > len(runs) == 20
    tuned.clear()
    deferral.defer_kernels(1e9)
    compare_devices(X, 3, sizes=[100], device="cpu")
    assert tuned


def test_loading_kernels_imports_no_compiler():
    from gpukmeans.backends.cpu import jit

    if jit.version_info.short > jit.LAST_CHECKED_NUMBA:
        pytest.skip("Check _QuickCache against this Numba, and raise LAST_CHECKED_NUMBA.")
    script = f"""import sys; sys.path[:] = {sys.path}
import numpy as np, gpukmeans
gpukmeans.KMeans(3, random_state=0).fit(np.random.default_rng(0).normal(size=(200, 4)))
sys.exit("numba" not in sys.modules or "scipy.linalg" in sys.modules)"""
    KMeans(3, random_state=0).fit(X)  # Fills the cache.
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_search_that_follows_a_start_counts_as_work(tuned):
    rows = np.random.default_rng(0).normal(size=(10_000, 2))
    deferral.defer_kernels()
    KMeans(50, n_init=1, refine=False, tol=1).fit(rows)
    assert not tuned
    KMeans(50, n_init=1, tol=1).fit(rows)
    assert len(tuned) == 1

import threading
from functools import partial

import numpy as np
import pytest
from scipy.sparse import csr_array

from gpukmeans import PCA, InputError, KMeans, MiniBatchKMeans, compare_devices, fit_many, sweep
from gpukmeans.backends import deferral, dispatch, lazy_points
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.numpy_points import NumpyPoints
from gpukmeans.backends.cpu import CpuPoints, steps, tasks, work_queue
from gpukmeans.backends.cpu.cache import KernelCache
from gpukmeans.backends.cpu.jit import _Kernel
from gpukmeans.backends.cpu.sparse import CpuSparsePoints
from gpukmeans.backends.cpu.storage import for_kernels
from gpukmeans.backends.deferral import Estimate, NotCompiled
from gpukmeans.core.metric import COSINE, MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.minibatch import stream_for
from tests.agreement import MODELS, same, same_fit, uneven_weights
from tests.samples import KINDS, TYING, blobs

X = blobs(200, 4, 3, spread=1.0)


@pytest.fixture
def fresh(monkeypatch):
    """As in a new process, where nothing has been asked for."""
    monkeypatch.delenv(deferral.SWITCH)
    monkeypatch.setattr(deferral, "_default", "auto")
    monkeypatch.setattr(deferral, "_missing", {})
    deferral._meter_for.cache_clear()
    monkeypatch.setattr(deferral, "_before_start_up", deferral._Meter(None))
    monkeypatch.setattr(deferral, "_has_started", lambda: False)
    monkeypatch.setattr(dispatch, "_one_by_one", None)
    return monkeypatch


def change_backend_at_random(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.delenv(deferral.SWITCH)
    monkeypatch.setattr(deferral, "_default", "auto")
    monkeypatch.setattr(deferral, "tuned_or_plain", lambda *ways: ways[rng.integers(2)]())


class Uncompiled:
    """A pass whose kernel is missing until it may be compiled."""

    def __init__(self, path=None):
        self.path, self.is_compiled = path, False

    def tuned(self):
        if not (self.is_compiled or deferral.may_compile.get()):
            raise NotCompiled(self.path)
        self.is_compiled = True
        return "k"

    def calls(self, count, estimate):
        arguments = self.tuned, lambda: ".", "pass", lambda: estimate
        return "".join(deferral.tuned_or_plain(*arguments) for _ in range(count))


def test_numba_starts_once_numpy_has_taken_as_long(fresh):
    kernel = Uncompiled()
    kernel.is_compiled = True
    assert kernel.calls(5, Estimate(0.125, 9)) == "...kk"


def test_a_large_job_starts_numba_at_once_but_need_not_compile(fresh):
    deferral.expect(1e12)
    kernel = Uncompiled()
    assert kernel.calls(1, Estimate(0.001, 1)) == "."
    kernel.is_compiled = True
    deferral._missing.clear()
    assert kernel.calls(1, Estimate(0.001, 1)) == "k"


@pytest.mark.parametrize(("ahead", "expected"), [(1, "...kk"), (3, ".kkkk"), (4, "kkkkk")])
def test_a_kernel_is_compiled_once_work_done_and_work_ahead_repay_it(fresh, ahead, expected):
    fresh.setattr(deferral, "_has_started", lambda: True)
    assert Uncompiled().calls(5, Estimate(0.25, 1, ahead)) == expected


def test_brief_calls_of_many_shapes_add_up(fresh, tmp_path):
    fresh.setattr(deferral, "_has_started", lambda: True)
    kernel, brief = Uncompiled(tmp_path / "wanted"), Estimate(1 / 128, 1)
    ways = [deferral.tuned_or_plain(kernel.tuned, str, n, lambda: brief) for n in range(130)]
    assert ways.index("k") == 127


def test_the_time_lost_in_earlier_processes_counts(fresh, tmp_path):
    fresh.setattr(deferral, "_has_started", lambda: True)
    runs = []
    for _ in range(2):
        deferral._missing.clear()
        deferral._meter_for.cache_clear()
        runs.append(Uncompiled(tmp_path / "wanted").calls(2, Estimate(0.3, 1)))
    assert runs == ["..", ".k"]


@pytest.mark.parametrize("metric", [SQUARED_EUCLIDEAN, MANHATTAN, COSINE], ids=["l2", "l1", "cos"])
@pytest.mark.parametrize("kind", [*KINDS, *TYING])
def test_numpy_passes_give_the_array_backends_bits(kind, metric):
    rng = np.random.default_rng(0)
    rows, weights = (KINDS | TYING)[kind](rng, 1100, 9), uneven_weights(1100)
    ours, plain = NumpyPoints(rows, weights, metric), ArrayPoints(rows, weights, metric)
    centers = plain.take(rng.integers(len(rows), size=150))
    for _ in range(2):
        found, expected = ours.partition(centers), plain.partition(centers)
        same(found.labels, expected.labels, "labels")
        same(found.tally().sums, (tally := expected.tally()).sums, "sums")
        same(found.tally().weights, tally.weights, "weights")
        centers = tally.means()[0]
    for block in slice(0, 7), slice(7, 1100):
        same(ours.distances(block, centers), plain.distances(block, centers), "distances")


@pytest.mark.parametrize("stored", [np.asarray, csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", [*(name for name in MODELS if name != "refined"), "batches"])
def test_a_fit_is_the_same_wherever_it_changes_backend(monkeypatch, name, stored):
    model_type = MODELS.get(name, MiniBatchKMeans)

    def fit():
        model = model_type(6, n_init=2, max_iter=8, random_state=0)
        return model.fit(stored(X), sample_weight=uneven_weights(len(X)))

    expected = fit()
    change_backend_at_random(monkeypatch)
    same_fit(fit(), expected)


def test_a_stack_is_the_same_wherever_it_changes_backend(monkeypatch):
    model, problems = KMeans(3, refine=False, random_state=0), X.reshape(10, 20, 4)
    expected = fit_many(model, problems)
    change_backend_at_random(monkeypatch)
    for pair in zip(fit_many(model, problems), expected, strict=True):
        same_fit(*pair)


@pytest.mark.parametrize("name", ["k-means", "cosine", "k-medians", "k-means||", "batches"])
def test_a_fit_may_lack_any_of_its_kernels_on_any_threads(fresh, name):
    """With so few rows for each cluster, the threads share copies of the sums."""
    model_type = MODELS.get(name, partial(MiniBatchKMeans, batch_size=300))

    def fit():
        return model_type(20, n_init=2, max_iter=5, random_state=0).fit(rows)

    def call_if_compiled(kernel, *arguments):
        if deferral.may_compile.get():
            is_compiled[kernel] = True
        if not is_compiled.setdefault(kernel, rng.random() < 0.5):
            raise NotCompiled(None)
        return call(kernel, *arguments)

    rows, rng, call = blobs(1500, 80, 20, spread=5.0), np.random.default_rng(0), _Kernel.__call__
    fresh.setattr(deferral, "_default", "plain")
    expected = fit()
    fresh.setattr(deferral, "_default", "auto")
    fresh.setattr(deferral._Meter, "admits", lambda *_: rng.random() < 0.7)
    fresh.setattr(deferral, "_has_started", lambda: True)
    fresh.setattr(tasks, "_WORTH_A_THREAD", 100_000)
    fresh.setattr(_Kernel, "__call__", call_if_compiled)
    for n_threads in 1, 3, 16:
        fresh.setenv("OMP_NUM_THREADS", str(n_threads))
        is_compiled = {}
        same_fit(fit(), expected)


@pytest.mark.parametrize("refused", [0, 1])
def test_a_kernel_may_appear_between_two_threads_calls(fresh, refused):
    """As when another process saves it. A step must then be taken neither twice nor by halves."""

    def fit():
        return MiniBatchKMeans(20, batch_size=2048, max_iter=1, random_state=0).fit(rows)

    def late(*arguments):
        queue, thread = arguments[-2:]
        if not queue[work_queue.ROUND] and arguments[7].size:  # A mini-batch's step begins.
            both.wait()
            if thread == refused:
                refusals.append(thread)
                raise NotCompiled(None)
        return run(*arguments)

    rows, run, refusals = blobs(20_000, 80, 20), steps._run, []
    both = threading.Barrier(2, timeout=60)
    fresh.setenv("OMP_NUM_THREADS", "2")
    fresh.setattr(deferral, "_has_started", lambda: True)
    with deferral.one_backend():
        expected = fit()
    fresh.setattr(steps, "_run", late)
    same_fit(fit(), expected)
    assert refusals


@pytest.mark.parametrize("unusual", [X.astype(np.int16), np.asfortranarray(X)], ids=["i2", "F"])
def test_unusual_rows_share_the_usual_kernels_until_their_own_repay(fresh, unusual):
    def usual_only(rows, convert):
        if not (convert or deferral.may_compile.get()):
            raise NotCompiled(None)
        converted.append(convert)
        return for_kernels(rows, convert)

    def fit():
        return KMeans(6, n_init=1, random_state=0).fit(unusual)

    expected, converted = fit(), []
    fresh.setattr(deferral, "_has_started", lambda: True)
    fresh.setattr("gpukmeans.backends.cpu.points.for_kernels", usual_only)
    fresh.setattr(lazy_points, "_LARGE_KERNEL", 1e-4)
    same_fit(fit(), expected)
    assert set(converted) == {True}
    fresh.setattr(lazy_points, "_LARGE_KERNEL", 0)
    same_fit(fit(), expected)
    assert False in converted


@pytest.mark.parametrize(
    ("tuned", "lazy"),
    [(CpuPoints, lazy_points.LazyPoints), (CpuSparsePoints, lazy_points.LazySparsePoints)],
)
def test_lazy_points_reach_every_tuned_pass(tuned, lazy):
    overridden = {name for name in vars(tuned) if name[0] != "_" and hasattr(lazy, name)}
    used_by_other_passes = {"measure", "count_digits", "column", "distances_to", "run_steps"}
    overridden.discard("subset")  # It only copies rows, which are few in lazy points.
    assert not overridden - used_by_other_passes - {*vars(lazy), *vars(lazy_points.LazyPoints)}


def test_lazy_mini_batches_reach_the_tuned_step(fresh):
    batch = CpuPoints(X, None, SQUARED_EUCLIDEAN)
    tuned, steps_taken = stream_for(batch), []
    absorb = tuned.absorb
    fresh.setattr(tuned, "absorb", lambda *a: steps_taken.append(a) or absorb(*a))
    fresh.setattr(deferral, "tuned_or_plain", lambda tuned, *_: tuned())
    MiniBatchKMeans(3, init=X[:3], batch_size=10, max_iter=2).fit(X)
    assert steps_taken


def test_small_jobs_never_ask_for_a_kernel(fresh):
    fresh.setattr(KernelCache, "load_overload", None)
    fresh.setattr(lazy_points, "tuned_type", None)
    model = KMeans(3).fit(X)
    same(model.predict(X[:1]), model.labels_[:1], "labels")
    assert dispatch._one_by_one is None
    assert model.transform(X).shape == (200, 3)
    assert PCA(2).fit_transform(X).shape == (200, 2)


def test_a_projection_does_not_depend_on_what_is_compiled(fresh):
    before = PCA(2).fit_transform(X)
    fresh.setattr(deferral, "_has_started", lambda: True)
    same(PCA(2).fit_transform(X), before, "scores")


def test_timed_jobs_never_change_backend(fresh):
    fresh.setattr(deferral, "tuned_or_plain", None)
    assert len(sweep(X, np.arange(len(X)) % 3, repeats=2).runs) == 2
    assert compare_devices(X, 3, sizes=[100], device="cpu").timings


def test_a_wrong_switch_is_explained(monkeypatch):
    monkeypatch.setenv(deferral.SWITCH, "fast")
    with pytest.raises(InputError, match="GPUKMEANS_CPU is 'fast'"):
        KMeans(3).fit(X)


@pytest.mark.parametrize("name", ["k-means", "k-medians", "batches"])
def test_max_iter_may_exceed_any_machine_word(name):
    found, expected = (
        MODELS.get(name, MiniBatchKMeans)(3, max_iter=most, random_state=0).fit(X)
        for most in (10**30, 10**6)
    )
    same_fit(found, expected)

"""What is particular to the tuned CPU backend: pruning, storage, threads and compilation."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpukmeans
from gpukmeans import KMeans, KMedians, datasets, progress
from gpukmeans.backends.array import partition
from gpukmeans.backends.cpu import CpuPoints, medians, tasks, work_queue
from gpukmeans.backends.cpu.centred import CpuCentred
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.search import assigner
from gpukmeans.backends.cpu.storage import ABSENT
from gpukmeans.core.centred import Centred
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.core.step import RUNNING, Rule, State, Tolerance, means
from tests import reference
from tests.backends.searching import as_if_large
from tests.samples import TYING, blobs

ROOT = Path(gpukmeans.__file__).parents[1]


def fit(X, k=5, **params):
    return KMeans(k, **{"n_init": 1, "random_state": 0, "device": "cpu", **params}).fit(X)


def fingerprint(X):
    model = fit(X)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, model.n_iter_


pack_slots, finish_packing = inline(assigner.pack_slots), inline(assigner.finish_packing)
assign = inline(assigner.assign)


@kernel
def count_scores(rows, scales, centers, workspace, labels):
    pack_slots(centers, workspace, 0, len(centers))
    finish_packing(workspace)
    return assign(rows, scales, 0, len(rows), centers, workspace, labels)


@pytest.mark.parametrize(("k", "most"), [(10, 0.25), (128, 0.6)])
def test_bounds_skip_most_distances(k, most):
    X, _ = datasets.load_mnist(20_000)
    points, state = CpuPoints(X, None, SQUARED_EUCLIDEAN), State.at(X[:k].astype(float))
    rows, rule, n_scores = points.kernel_data[0], Rule(means, Tolerance.of(0), 300), 0
    search = assigner.Assigner(rows, ABSENT, True, points.take, state.centers, once=False)
    while state.status == RUNNING:
        n_scores += count_scores(rows, ABSENT, state.centers, search.workspace(0), search.labels)
        state = points.advance(state, rule, 1)
    assert (search.labels == points.nearest_labels(state.centers)).all()
    assert 0 < n_scores < most * len(X) * k * state.n_iter


@pytest.mark.parametrize("kind", ["one-hot", "flags", "small integers", "duplicates"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("d", [12, 100])
def test_seeding_soon_stops_rechecking_distances_that_tie(kind, dtype, d):
    X = TYING[kind](np.random.default_rng(0), 6000, d).astype(dtype)
    points, counts = CpuPoints(X, None, SQUARED_EUCLIDEAN), []
    for seed in range(2):
        kmeans_plus_plus(points, 30, np.random.default_rng(seed))
        counts.append(points._seeding_cache.n_rechecks[0])
    assert 0 < counts[0] == counts[1] <= len(X)


def test_seeding_prunes_most_distances_of_narrow_rows():
    points = CpuPoints(blobs(6400, 2, 50) + 1e9, None, SQUARED_EUCLIDEAN)
    costs = points.costs()
    costs.add(points.take(slice(50)))
    costs.grow(np.random.default_rng(0).random((1, 16)))
    measured = np.unpackbits(points._seeding_cache.workspace(16).may_lower.view(np.uint8))
    assert 0 < measured.mean() < 0.05


@pytest.mark.parametrize(
    "store",
    [
        lambda X: X,
        lambda X: X.astype(np.float16),
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: X.astype(np.int16)[::-1][::-1].repeat(2, axis=1)[:, ::2],
    ],
    ids=["uint8", "float16", "column-major", "strided int16"],
)
def test_large_input_is_read_in_place(store):
    pixels, _ = datasets.load_mnist(20_000)
    X = store(pixels)
    X.flags.writeable = False
    expected = fit(pixels, max_iter=4)
    fit(X[:1000], max_iter=1), fit(X, max_iter=1)  # Compiling takes memory too.
    tracemalloc.start()
    model = fit(X, max_iter=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes * 0.9
    assert (model.cluster_centers_ == expected.cluster_centers_).all()
    assert model.inertia_ == expected.inertia_


def test_every_float16_is_read_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    X = np.tile(halves[np.isfinite(halves)], 9)[:, None].repeat(2, axis=1)
    points = CpuPoints(X, None, SQUARED_EUCLIDEAN)
    assert points.kernel_data[0].itemsize == 2
    center = np.array([[0.3, -0.7]])
    assert (points.partition(center).distances() == reference.distances(X, center)[:, 0]).all()


def test_offsets_beyond_32_bits():
    X = np.zeros((8_400_000, 256), np.uint8)  # Pages that are only read take no memory.
    X[-3:] = 200
    model = fit(X, 2, init=np.array([[1] * 256, [150] * 256]), tol=0, max_iter=1)
    assert model.cluster_sizes_.tolist() == [8_399_997, 3]
    assert (model.cluster_centers_.T == [0, 200]).all()


@pytest.mark.parametrize("shape", [(2000, 2), (150_000, 3), (5000, 100)])
def test_any_number_of_threads_gives_the_same_bits(shape, monkeypatch):
    X = np.random.default_rng(0).random(shape, np.float32)
    results, counts, run = set(), [], work_queue.run

    def run_together(enter, n_threads, *sizes):
        """The barrier lets no thread in until all have come, so that one cannot stand for all."""
        barrier = threading.Barrier(n_threads, timeout=120)
        counts.append(n_threads)
        return run(lambda *given: (barrier.wait(), enter(*given)), n_threads, *sizes)

    monkeypatch.setattr(work_queue, "run", run_together)
    as_if_large(monkeypatch)
    monkeypatch.setattr(tasks, "_WORTH_A_THREAD", 1000)  # So that every pass takes all of them.
    for threads in (1, 2, 7):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        counts.clear()
        results.add(fingerprint(X))
        assert set(counts) == {threads}
    assert len(results) == 1


@pytest.mark.parametrize("threads", ["1", "5"])
def test_threads_that_leave_a_work_queue_change_nothing(threads, monkeypatch):
    """Each leaves after one chunk, as it would to let Python see a Ctrl-C."""
    X = blobs(30_000, 12, 8).astype(np.float32)
    expected, events = fingerprint(X), []
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setattr(work_queue, "MOST_WORK", 1)
    with progress.follow(events.append):
        assert fingerprint(X) == expected
    assert sum(event.stage == "iterating" for event in events) > 1


def test_fits_from_several_threads_at_once():
    inputs = [blobs(20_000, 30, 8, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fingerprint, inputs)) == [fingerprint(X) for X in inputs]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_after_a_fork(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    X = blobs(20_000, 30, 8)
    in_parent = fingerprint(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, [X]).get(timeout=120) == in_parent


def test_an_interrupted_fit_leaves_the_model_as_it_was():
    X = blobs(20_000, 30, 8)
    model = fit(X)
    before = model.cluster_centers_

    def interrupt(event):
        if event.stage == "iterating":
            signal.raise_signal(signal.SIGINT)

    with progress.follow(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :5])
    assert model.cluster_centers_ is before
    assert (model.predict(X) == model.labels_).all()


def test_portable_vectors_with_nowhere_to_cache(tmp_path):
    """Compile for a CPU with no extensions, in an install where no cache folder can be made."""
    shutil.copytree(ROOT / "gpukmeans", tmp_path / "gpukmeans", ignore=lambda *_: ["__pycache__"])
    for module in list(tmp_path.rglob("__init__.py")):
        blocked = module.with_name("__pycache__")
        blocked.touch()  # A file in the folder's place stops even a superuser.
    X = blobs(400, 70, 9).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    script = (
        "import numpy as np, gpukmeans; X = np.load('X.npy')\n"
        "for k in 5, 40: print(gpukmeans.KMeans(k, n_init=1, random_state=0).fit(X).inertia_)"
    )
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    environment |= {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    environment |= {"PYTHONPATH": str(ROOT / "data")}
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert list(map(float, printed.split())) == [fit(X, k).inertia_ for k in (5, 40)]
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("shape", [(1, 1), (301, 49), (70_001, 33)])
def test_products_of_bytes_are_exact(shape):
    X = np.random.default_rng(0).choice(np.uint8([0, 0, 0, 7, 255]), shape)
    centred = X - 128.0
    for backend in Centred, CpuCentred:
        assert (backend.byte_products(X) == centred.T @ centred).all()


def test_medians_of_a_file_too_large_to_sort(monkeypatch):
    X, weights = blobs(500, 3, 4).astype(np.float32), np.arange(500) % 3 / 7
    model = KMedians(4, n_init=1, random_state=0)
    expected = model.fit(X, sample_weight=weights).cluster_centers_
    monkeypatch.setattr(medians, "_BEYOND_MEMORY", 0)
    monkeypatch.setattr(medians, "_COUNTS_AT_ONCE", 2 * 4 * 2 * 256)  # Two slabs of columns.
    monkeypatch.setattr(medians, "medians_by_sorting", None)
    assert (model.fit(X, sample_weight=weights).cluster_centers_ == expected).all()


def test_costs_totalled_in_parts_are_the_same_bits(monkeypatch):
    X, weights = blobs(500, 3, 4), np.arange(500) % 3 / 7
    X[7] = 0
    model = KMeans(4, metric="cosine", n_init=1, random_state=0)
    expected = model.fit(X, sample_weight=weights).cluster_inertia_
    monkeypatch.setattr(partition, "_ROWS_AT_ONCE", 64)
    assert (model.fit(X, sample_weight=weights).cluster_inertia_ == expected).all()

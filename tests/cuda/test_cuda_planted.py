"""Faults planted in the real kernels are caught, which shows that the other tests can fail."""

from functools import partial

import numpy as np
import pytest

from gpukmeans import DeviceError, KMeans
from gpukmeans.backends.cuda import launch, selftest, tables
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.pairwise import InFloat32
from tests.cuda import checks
from tests.fake_gpu import KernelFault
from tests.samples import awkward


@pytest.fixture
def plant(gpu, monkeypatch):
    def plant(file, right, wrong):
        read = launch.read
        assert read(file).count(right) == 1
        altered = {file: read(file).replace(right, wrong)}
        monkeypatch.setattr(launch, "read", lambda name: altered.get(name) or read(name))
        monkeypatch.setattr(selftest, "passed", set())
        launch.kernel.cache_clear()

    yield plant
    launch.kernel.cache_clear()


def worst_rounding():
    """Every cell of the last row rounds down, and so towards the wrong centre."""
    rows = np.outer([0, 0, 0, 1 + 0.49 * 2**-10], np.ones(16)).astype(np.float32)
    centers = np.outer([1 - 2**-3 + 2**-11, 1 + 2**-3], np.ones(16))
    centers[0] += 2**-11 * (np.arange(16) < 8)
    gpu, cpu = checks.on_both(rows, None, SQUARED_EUCLIDEAN)
    checks.same(gpu.nearest_labels(gpu.xp.asarray(centers)), cpu.nearest_labels(centers), "labels")


def halfway():
    """The distance lies just past the middle between two floats."""
    gpu, cpu = checks.on_both(np.zeros((1, 1), np.float32), None, SQUARED_EUCLIDEAN)
    centers, root = np.array([[1 + 2**-24 + 2**-50]]), SQUARED_EUCLIDEAN.distance
    found = tables.float32_distances(gpu.rows_as_float32, gpu.xp.asarray(centers), root)
    checks.same(found, cpu.map_distances(centers, InFloat32(root)), "distances")


drifting = partial(checks.drifting_labels, "float32", "euclidean", (300, 2, 70))
ranks = partial(checks.ranks, "near ties", "euclidean", (60, 2, 60), 2)
labels = partial(checks.labels, "float32", "euclidean", (70, 48, 9))
totals = partial(checks.totals, "float32", (300, 3, 4), True)
steps = partial(checks.steps, "float32", "euclidean", (30, 7, 6))

UNSAFE = {
    "no barrier": (labels, "products.cu", "      __syncthreads();\n", "", "race|uninitial"),
    "no wait for a copy": (
        labels,
        "products.cu",
        "finish_copies();",
        "",
        "missing barrier or wait",
    ),
    "a row too many": (labels, "products.cu", "batch.size - 1", "batch.size", "bounds"),
    "no warp barrier": (labels, "rows.cu", "    __syncwarp();\n    for", "    for", "race|uninit"),
    "a plain add": (
        totals,
        "sums.cu",
        "atomicAdd(totals + i64(move.cluster()) * width, total)",
        "totals[move.cluster() * width] += total",
        "race",
    ),
    "no fence": (steps, "update.cu", "  __threadfence();\n  if", "  if", "race"),
}
WRONG = {
    "ties go last": (labels, "recheck.cu", "order, 1) < held", "order, 1) <= held"),
    "a fragment out of order": (labels, "products.cu", "{b.z, b.w}", "{b.w, b.z}"),
    "no margin": (worst_rounding, "products.cu", "2 * near.moved", "0"),
    "rows never leave": (totals, "sums.cu", "key & 1 ? -piece : piece", "key & 1 ? 0 : piece"),
    "only a row's own centre drifts": (drifting, "bounds.cu", "]], farthest)", "]], 0)"),
    "a beaten best is forgotten": (drifting, "shortlist.cuh", "fminf(second, best)", "second"),
    "no second look at a long tie": (ranks, "ranking.cu", "turn < k", "turn < -1"),
    "no margin for pairs": (halfway, "distances.cu", "least == most ? least : 0", "least"),
    "steps after a halt": (steps, "update.cu", "if (halted(status)) return;", ""),
}


@pytest.mark.parametrize("check", [worst_rounding, halfway, drifting, ranks])
def test_with_no_fault_the_check_passes(check, gpu):
    check()


@pytest.mark.parametrize("fault", UNSAFE)
def test_the_emulator_catches(fault, plant):
    check, *change, complaint = UNSAFE[fault]
    plant(*change)
    with pytest.raises(KernelFault, match=complaint):
        check()


@pytest.mark.parametrize("fault", WRONG)
def test_the_comparison_with_the_cpu_catches(fault, plant, monkeypatch):
    check, *change = WRONG[fault]
    plant(*change)
    monkeypatch.setattr(selftest, "require", lambda *_: None)
    with pytest.raises(AssertionError, match="values differ"):
        check()


@pytest.mark.parametrize("fault", ["ties go last", "a fragment out of order", "rows never leave"])
def test_the_self_test_keeps_a_miscompiled_kernel_from_users(fault, plant):
    plant(*WRONG[fault][1:])
    for _ in range(2):
        with pytest.raises(DeviceError, match=r"wrong answer .* cuda:0 .*GPUKMEANS_CUDA=plain"):
            KMeans(3, init="random", n_init=1, device="cuda").fit(awkward("float32", 20, 16))

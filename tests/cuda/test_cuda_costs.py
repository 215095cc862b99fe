"""What a fit costs, counted without a clock: waits, launches, rechecked rows and memory."""

import gc
from functools import partial

import numpy as np
import pytest

from gpukmeans import KMeans, datasets, fit_many
from gpukmeans.backends.cuda import assigner, launch
from gpukmeans.core.metric import MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.seeding import kmeans_plus_plus
from tests.cuda import checks
from tests.samples import awkward, blobs


def counted(gpu, work):
    """The waits and the launches, once the self-tests are over."""
    work()
    del gpu.syncs[:], gpu.launches[:]
    work()
    return len(gpu.syncs), len(gpu.launches)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_step_is_five_launches_and_no_wait(metric, gpu):
    rows = awkward("bytes", 60, 16)
    few, many = (
        counted(gpu, lambda model=model: model.fit(rows))
        for steps in (1, 21)
        for model in [KMeans(3, init=rows[:3], max_iter=steps, metric=metric, device="cuda")]
    )
    # One that converges is checked for empty clusters, which takes a launch to count the labels.
    assert many[0] - few[0] <= 2
    assert many[1] - few[1] in (5 * 20, 5 * 20 + 1)


def test_a_seed_is_six_launches_and_no_wait(gpu):
    points, _ = checks.on_both(awkward("bytes", 60, 16), None, SQUARED_EUCLIDEAN)
    few, many = (
        counted(gpu, lambda k=k: kmeans_plus_plus(points, k, np.random.default_rng(0)))
        for k in (2, 12)
    )
    assert (many[0], many[1] - few[1]) == (0, 6 * 10)


@pytest.mark.parametrize("metric", [SQUARED_EUCLIDEAN, MANHATTAN])
@pytest.mark.parametrize(
    "kind", ["mnist", "float16", "far float32", "far float64", "tiny float32", "outliers"]
)
def test_filters_leave_few_rows_to_recheck(kind, metric, gpu, monkeypatch):
    rows = datasets.load_mnist(128, "test")[0] if kind == "mnist" else awkward(kind, 128, 16)
    points, cpu = checks.on_both(rows, None, metric)
    centers = points.xp.asarray(cpu.take(slice(0, 120)).reshape(10, 12, -1).mean(axis=1))
    points.nearest_labels(centers)
    monkeypatch.setattr(points._assigner, "_recheck", type("Idle", (), {"over": lambda *_: None})())
    assert np.mean(points.nearest_labels(centers).get() < 0) < 0.1


def test_memory_is_the_data_and_a_few_values_a_row(gpu, monkeypatch):
    monkeypatch.setattr(assigner, "MASK_WORDS", 2048)
    card, k, extra = gpu.devices[0], 40, []
    for n in 100, 100, 700:  # The first has the self-tests.
        rows = blobs(n, 48, k).astype(np.float16)
        card.peak = card.used
        KMeans(k, init=rows[:k], max_iter=1, device="cuda").fit(rows)
        extra.append(card.peak - rows.nbytes)
    assert (extra[2] - extra[1]) / 600 < 80


def test_a_fit_frees_its_memory_without_the_collector(gpu):
    gc.disable()
    try:
        KMeans(3, n_init=1, device="cuda").fit(awkward("bytes", 30, 16))
        assert gpu.devices[0].used == 0
    finally:
        gc.enable()


def test_a_launch_checks_what_cupy_would_not(gpu):
    lower, costs = launch.kernel("seeding.cu", "lower_costs"), gpu.cupy.zeros(4)
    table = gpu.cupy.zeros(4, np.int32)
    with pytest.raises(TypeError, match=r"int\* as table"):
        lower(1, 32, costs, None, 4, None, 0, 0, costs)
    with pytest.raises(TypeError, match=r"C-ordered double\* as costs"):
        lower(1, 32, table, None, 2, None, 0, 0, costs[::2])
    with pytest.raises(OverflowError):
        lower(1, 32, table, None, 4, None, 2**31, 0, costs)
    with pytest.raises(ValueError, match="shorter"):
        lower(1, 32, table)


def test_a_stack_shares_its_launches_and_waits(gpu):
    some = np.random.default_rng(0).uniform(-3, 3, (8, 12, 2)).round(1)
    model = KMeans(3, n_init=1, refine=False, random_state=0, device="cuda")
    few, many = (counted(gpu, partial(fit_many, model, np.tile(some, (n, 1, 1)))) for n in (1, 4))
    assert few == many

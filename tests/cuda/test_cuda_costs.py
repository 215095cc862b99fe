"""What a fit costs, counted without a clock: waits, launches, rechecked rows and memory."""

import gc
from functools import partial
from itertools import product

import numpy as np
import pytest

from gpukmeans import DeviceWarning, KMeans, datasets, fit_many
from gpukmeans.backends import cuda
from gpukmeans.backends.cuda import assigner, launch, tables
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.backends.sharded.gpus import gpu_points
from gpukmeans.core.metric import MANHATTAN, SQUARED_EUCLIDEAN
from gpukmeans.core.minibatch import stream_for
from gpukmeans.core.seeding import kmeans_plus_plus
from gpukmeans.estimators import stacked
from tests import fake_gpu
from tests.cuda import checks
from tests.samples import awkward, blobs


def counted(gpu, work):
    """The waits and the launches, once the self-tests are over."""
    work()
    del gpu.syncs[:], gpu.launches[:]
    work()
    return len(gpu.syncs), len(gpu.launches)


def all_counted(gpu, work):
    """The same, and the calls of array code."""
    work()
    gpu.operations = 0
    return *counted(gpu, work), gpu.operations // 2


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
    costs, table = gpu.cupy.zeros(4), gpu.cupy.zeros(4, np.int32)
    kernel, scratch = launch.kernel("seeding.cu", "lower_costs"), gpu.cupy.zeros(2, np.uint64)

    def lower(table=table, conversion=0, lowered=costs):
        chosen, units = (None, 1, None, None), (1.0, 1.0, scratch, costs)
        kernel(1, 32, table, *chosen, len(lowered), None, conversion, 0, lowered, *units)

    with pytest.raises(TypeError, match=r"int\* as table"):
        lower(table=costs)
    with pytest.raises(TypeError, match=r"C-ordered double\* as costs"):
        lower(lowered=costs[::2])
    with pytest.raises(OverflowError):
        lower(conversion=2**31)
    with pytest.raises(ValueError, match="shorter"):
        kernel(1, 32, table)


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_a_stack_shares_its_launches_and_waits(init, gpu):
    """The problems differ in size by powers of two, so each has grids of its own."""
    some = np.random.default_rng(0).uniform(-3, 3, (8, 12, 2))
    model = KMeans(3, init=init, n_init=1, refine=False, random_state=0, device="cuda")
    problems = np.tile(some, (6, 1, 1)) * 2.0 ** np.arange(48)[:, None, None]
    few, many = (all_counted(gpu, partial(fit_many, model, problems[:n])) for n in (8, 48))
    assert few == many


def test_problems_are_fitted_alone_if_their_stack_does_not_fit(gpu):
    problems = np.random.default_rng(0).normal(size=(8, 1000, 16))
    model = KMeans(2, init="random", n_init=1, max_iter=0, random_state=0, device="cuda")
    with fake_gpu.installed(memory=problems.nbytes * 3 // 4):
        assert {each.device_ for each in fit_many(model, problems)} == {"cuda:0"}


def test_a_stack_for_a_gpu_that_fails_is_not_run_on_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr(cuda, "would_gain", lambda *_: True)
    problems, model = (
        [np.random.default_rng(0).normal(size=(4000, 8))] * 8,
        KMeans(20, refine=False),
    )
    with fake_gpu.installed(missing=["nvrtc"], memory=512), pytest.warns(DeviceWarning):
        assert stacked.fit_stacked([model] * 8, problems) == [*range(8)]


def test_48_codebooks_make_one_stack(gpu, monkeypatch):
    stacked_rows = []
    monkeypatch.setattr(
        stacked, "_solve", lambda *asked: (stacked_rows.append(len(asked[2])) or {}, "cuda")
    )
    pieces = [np.ones((65_536, 8), np.float32)] * 48
    stacked.fit_stacked([KMeans(256, init="random", device="cuda")] * 48, pieces)
    assert stacked_rows == [48 * 65_536]


@pytest.mark.parametrize("kind", ["bytes", "float16", "float32", "int64"])
@pytest.mark.parametrize("weights", [None, checks.uneven_weights(64)], ids=["even", "weighted"])
def test_medians_cost_the_same_at_any_k_whose_counts_fit(kind, weights, gpu):
    points, _ = checks.on_both(awkward(kind, 64, 2), weights, MANHATTAN)
    few, many = (
        all_counted(gpu, partial(points.medians, gpu.cupy.arange(64, dtype=np.int32) % k, k))
        for k in (2, 64)
    )
    assert few == many


@pytest.mark.usefixtures("gpu")
def test_shards_are_labelled_once_for_their_medians():
    with fake_gpu.installed(devices=2) as gpu:
        rows = awkward("float64", 30, 2)
        points = gpu_points(rows, None, MANHATTAN, [0, 1])
        counted(gpu, lambda: points.partition(rows[:3]).medians())
        assert gpu.launches.count("shortlist") == 2
        assert gpu.launches.count("count_digits") == 2 * 8


def test_a_mini_batch_costs_the_same_at_any_k(gpu):
    points, cpu = checks.on_both(awkward("float32", 200, 3), None, SQUARED_EUCLIDEAN)

    def step(k):
        stream = stream_for(points)(cpu.take(slice(0, k)), np.ones(k))
        return all_counted(gpu, lambda: stream.absorb(points.subset(slice(0, 200)), 0))

    assert step(2) == step(64)
    assert step(65) == step(200)
    assert step(2)[0] == step(200)[0] == 2


def test_restarting_centres_costs_the_same_however_many_they_are(gpu):
    points, cpu = checks.on_both(awkward("float32", 100, 3), None, SQUARED_EUCLIDEAN)

    def step(n_starved):
        centers = np.concatenate([cpu.take(slice(0, 3)), np.full((n_starved, 3), 1e3)])
        stream = stream_for(points)(centers, 1.0 * (np.arange(len(centers)) < 3))
        stream.absorb(points, 0)
        assert stream.weights.all()

    assert all_counted(gpu, partial(step, 1)) == all_counted(gpu, partial(step, 40))


@pytest.mark.parametrize("outlier", [0, 1e5, 1e9])
def test_many_centres_convert_each_row_once_and_then_only_the_unsettled(outlier, gpu):
    rows, k = blobs(300, 16, 260, spread=20).astype(np.float32), 260
    points, cpu = checks.on_both(rows, None, SQUARED_EUCLIDEAN)
    centers, listed = cpu.take(slice(0, k)) + 0.1, []
    centers[0, 0] += outlier
    for shift in 0, 0.01, 0:
        points.nearest_labels(points.xp.asarray(centers + shift))
        listed.append(int(points._assigner._bounds._n_listed[0]))
    assert listed[0] == len(rows)
    assert max(listed[1:]) < len(rows) / 10
    assert gpu.launches[-6:] == [
        *("pack", "measure_drifts", "list_unsettled", "gather", "shortlist", "recheck")
    ]
    assert points._assigner._bounds.gathered.rows.cells.dtype == np.float16


@pytest.mark.parametrize(
    ("kind", "metric"), [*product(["float32"], checks.METRICS), ("far float32", "euclidean")]
)
def test_float32_distances_seldom_need_the_reference(kind, metric, gpu):
    """The kernel gets other centres for the reference than for float32, so that its use shows."""
    points, cpu = checks.on_both(awkward(kind, 128, 40), None, checks.METRICS[metric])
    centers = points.xp.asarray(cpu.take(slice(0, 120)).reshape(40, 3, -1).mean(axis=1))

    class Spoilt(FilterRows):
        def against(self, centers):
            return *super().against(centers)[:-1], centers * np.nan

    table = tables.float32_distances(Spoilt(*points.rows_as_float32), centers, cpu.metric.distance)
    assert np.isnan(table.get()).mean() < 0.002

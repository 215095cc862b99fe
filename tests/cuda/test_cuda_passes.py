"""The real kernels, driven by the real host code, against the CPU."""

import numpy as np
import pytest

from gpukmeans import KMeans
from gpukmeans.backends.cuda import assigner, tables
from gpukmeans.core import radix, refinement
from gpukmeans.core.metric import MANHATTAN, SQUARED_EUCLIDEAN
from tests import fake_gpu
from tests.cuda import checks
from tests.samples import KINDS, awkward, blobs

pytestmark = pytest.mark.usefixtures("gpu")
every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
@pytest.mark.parametrize("metric", checks.METRICS)
def test_labels_and_distances(kind, metric):
    for shape in (1, 1, 1), (140, 3, 20), (70, 48, 9):
        checks.labels(kind, metric, shape)


@pytest.mark.parametrize("kind", ["bytes", "ties", "float16", "float32", "outliers", "near ties"])
@pytest.mark.parametrize("shape", [(270, 80, 7), (40, 16, 260), (33, 67, 70)], ids=str)
def test_labels_across_blocks_chunks_and_panels(kind, shape):
    checks.labels(kind, "euclidean", shape)


@pytest.mark.parametrize("kind", ["bytes", "float32"])
def test_the_older_tensor_core_instructions(kind):
    with fake_gpu.installed(compute_capability=75):
        checks.labels(kind, "euclidean", (40, 80, 40))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_rows_go_in_batches_that_fit_the_workspace(metric, monkeypatch):
    monkeypatch.setattr(assigner, "MASK_WORDS", 100)
    checks.labels("near ties", metric, (130, 16, 20))


@every_kind
@pytest.mark.parametrize(("metric", "d"), [("euclidean", 19), ("cosine", 16), ("manhattan", 3)])
def test_bounds_keep_the_labels_exact(kind, metric, d):
    checks.drifting_labels(kind, metric, (90, d, 70))


@pytest.mark.parametrize(("metric", "d"), [("euclidean", 40), ("euclidean", 2), ("manhattan", 35)])
def test_unsettled_rows_are_gathered_in_batches(metric, d, monkeypatch):
    monkeypatch.setattr(assigner, "MASK_WORDS", 1100)
    checks.drifting_labels("float32", metric, (300, d, 140))


@every_kind
@pytest.mark.parametrize("metric", checks.METRICS)
def test_ranks_and_arcs(kind, metric):
    for shape in (2, 1, 2), (130, 3, 20):
        checks.ranks(kind, metric, shape, 2)
        checks.arcs(kind, metric, shape)


@pytest.mark.parametrize("kind", ["ties", "float32"])
@pytest.mark.parametrize("count", [3, 13, 17])
def test_longer_rankings(kind, count):
    checks.ranks(kind, "euclidean", (30, 37, 50), count)


@pytest.mark.parametrize("kind", ["ties", "float32"])
def test_arcs_by_plain_distance_in_blocks(kind, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 50)
    checks.arcs(kind, "plain", (120, 37, 9))


@pytest.mark.parametrize("kind", checks.FLOAT32_KINDS)
@pytest.mark.parametrize("metric", checks.METRICS)
def test_float32_distances(kind, metric):
    for shape in (1, 1, 1), (140, 3, 20), (30, 70, 9):
        checks.float32_distances(kind, metric, shape)


@pytest.mark.parametrize("model", ["k-means", "k-medians", "cosine"])
@pytest.mark.parametrize("capability", [75, 90])
def test_bfloat16_is_read_in_place(model, capability):
    with fake_gpu.installed(compute_capability=capability):
        checks.bfloat16(model, (60, 16, 3))


@every_kind
def test_variance(kind):
    for shape in (1, 1), (600, 3), (40, 37):
        checks.variance(kind, shape)


@pytest.mark.parametrize("metric", checks.METRICS)
@pytest.mark.parametrize(("kind", "d", "share"), [("bytes", 16, 0.01), ("float32", 37, 0.9)])
def test_mini_batches(kind, metric, d, share):
    checks.batches(kind, metric, (64, d, 5), share)


def test_more_words_of_candidates_than_a_warp_has_lanes():
    checks.labels("ties", "manhattan", (5, 4, 600))


@pytest.mark.parametrize("metric", [SQUARED_EUCLIDEAN, MANHATTAN])
@pytest.mark.parametrize("d", [2, 16])
def test_subnormal_cells_are_not_flushed(metric, d):
    rows = (1e-41 * blobs(40, d, 3)).astype(np.float32)
    gpu, cpu = checks.on_both(rows, None, metric)
    assert gpu.extent == cpu.extent
    checks.same(*(p.nearest_labels(p.take(slice(0, 5))) for p in (gpu, cpu)), "labels")


@pytest.mark.parametrize("weights", [None, checks.uneven_weights(40)])
def test_medians_of_subnormal_cells(weights):
    gpu, cpu = checks.on_both((1e-41 * blobs(40, 5, 3)).astype(np.float32), weights, MANHATTAN)
    labels = np.arange(40, dtype=np.int32) % 3
    checks.same(gpu.medians(gpu.xp.asarray(labels), 3), cpu.medians(labels, 3), "medians")


@every_kind
@pytest.mark.parametrize("weighted", [False, True])
def test_sums_and_medians(kind, weighted):
    checks.totals(kind, (300, 3, 4), weighted)


@pytest.mark.parametrize("kind", ["bytes", "float32"])
def test_sums_and_medians_of_wide_rows(kind):
    checks.totals(kind, (40, 300, 3), True)


def test_byte_medians_with_no_room_for_running_counts():
    gpu, cpu = checks.on_both(awkward("bytes", 200, 7), None, MANHATTAN)
    gpu.block_cells, labels = 3 * 256 * 2, np.arange(200, dtype=np.int32) % 2
    checks.same(gpu.medians(gpu.xp.asarray(labels), 2), cpu.medians(labels, 2), "medians")


@pytest.mark.parametrize("kind", ["float32", "int64"])
@pytest.mark.parametrize(("usual", "most"), [(2 * 4 * 5 * 8, 1 << 24), (1, 2 * 4 * 2 * 4)])
def test_medians_by_narrow_digits_and_in_slabs(kind, usual, most, monkeypatch):
    monkeypatch.setattr(radix, "_USUAL_COUNTS", usual)
    monkeypatch.setattr(radix, "_MOST_COUNTS", most)
    checks.totals(kind, (40, 5, 4), True)


@every_kind
def test_seeds(kind):
    checks.seeds(kind, "euclidean", (150, 3, 4), False)
    checks.seeds(kind, "manhattan", (40, 37, 3), True)


@pytest.mark.parametrize("metric", ["cosine", "plain"])
@pytest.mark.parametrize("kind", ["ties", "float32"])
def test_seeds_by_other_costs(kind, metric):
    checks.seeds(kind, metric, (60, 16, 4), True)


def test_draws_cross_stretches_and_skip_rows_of_no_cost():
    weights = np.arange(3000) % 7 * (np.arange(3000) > 100.0)
    both = checks.on_both(blobs(3000, 1, 2), weights.astype(float), SQUARED_EUCLIDEAN)
    fractions = np.append(np.linspace(0, 1, 50, endpoint=False), 1 - 2**-53)
    checks.same(*(p.costs().draw(p.xp.asarray(fractions)) for p in both), "rows")


@every_kind
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_fused_update_is_the_step(kind, metric):
    checks.steps(kind, metric, (30, 7, 6))


def test_the_fused_update_of_wide_centres():
    checks.steps("float32", "cosine", (8, 1104, 2))


@pytest.mark.parametrize(("model", "weighted"), [("k-means", True), ("cosine", False)])
def test_hierarchical_seeding(model, weighted):
    checks.many_clusters("float32", model, (50, 3, 6), weighted)


def test_a_start_that_is_refined_on_a_coreset(monkeypatch):
    monkeypatch.setattr(refinement, "coreset_size", lambda n_columns, k: 20)
    checks.fit("float32", "k-means", (60, 3, 3), True)


def test_a_refined_fit():
    checks.fit("float32", "refined", (30, 3, 3), True)


@pytest.mark.parametrize("model", [model for model in checks.MODELS if model != "refined"])
@pytest.mark.parametrize(("kind", "d", "weighted"), [("bytes", 16, False), ("float32", 3, True)])
def test_whole_fits(model, kind, d, weighted):
    checks.fit(kind, model, (60, d, 3), weighted)


@pytest.mark.parametrize("layout", checks.LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_strided_rows(dtype, layout):
    checks.in_place(dtype, layout, 50)


def test_short_signed_cells():
    checks.in_place("i2", "every other row", 50)


def test_an_empty_cluster_halts_the_steps_where_the_cpu_stops():
    rows = blobs(100, 16, 3).astype(np.float32)
    start = np.concatenate([rows[:3], np.full((2, 16), 1e3)])
    checks.same_fit(*(KMeans(5, init=start, device=each).fit(rows) for each in ("cuda", "cpu")))


@pytest.mark.parametrize(("init", "on_card"), [("k-means++", True), ("random", False)])
def test_a_stack_of_problems(init, on_card):
    checks.stacked(init, (20, 3, 3), on_card)

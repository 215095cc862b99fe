import itertools

import numpy as np
import pytest

from gpukmeans.segmentation import distinct as distinct_values
from gpukmeans.segmentation import segment
from gpukmeans.segmentation.distinct import distinct

METHODS = pytest.mark.parametrize("method", ["kmeans", "kmedians"])


def run_cost(values, method):
    if method == "kmeans":
        return ((values - values[0] - (values - values[0]).mean()) ** 2).sum()
    return abs(values - np.median(values)).sum()


def exhaustive(image, k, method):
    values = np.sort(image.ravel()).astype(np.float64)
    cuts = np.flatnonzero(np.diff(values)) + 1
    return min(
        sum(run_cost(run, method) for run in np.split(values, chosen))
        for chosen in itertools.combinations(cuts, k - 1)
    )


def least_costs(image, method):
    """For every k, by the textbook table."""
    values = np.sort(image.ravel()).astype(np.float64)
    edges = [0, *np.flatnonzero(np.diff(values)) + 1, len(values)]
    runs = np.full((len(edges), len(edges)), np.inf)
    for i, j in itertools.combinations(range(len(edges)), 2):
        runs[i, j] = run_cost(values[edges[i] : edges[j]], method)
    best = runs[0]
    for _ in edges[1:]:
        yield best[-1]
        best = (best[:, None] + runs).min(axis=0)


@METHODS
@pytest.mark.parametrize("seed", range(12))
def test_grey_equals_exhaustive_search(method, seed):
    rng = np.random.default_rng(seed)
    levels = [np.arange(9), rng.integers(0, 65_536, 9), rng.lognormal(0, 3, 9)][seed % 3]
    image = np.repeat(levels, rng.integers(1, [2, 30][seed % 2], 9))[None]
    for k in range(1, 10):
        result = segment(image, k, method=method)
        assert result.inertia == pytest.approx(exhaustive(image, k, method), rel=1e-12)
        assert len(np.unique(result.labels)) == k


@METHODS
@pytest.mark.parametrize("shape", ["ramp", "modes", "far apart", "no-data marker", "tiny"])
def test_every_k_is_optimal(method, shape):
    rng = np.random.default_rng(1)
    image = {
        "ramp": np.arange(100, dtype=np.uint8),
        "modes": rng.normal(rng.choice([40, 90, 200], 900), 8).astype(np.uint8),
        "far apart": rng.random(90) + rng.choice([0, 1e9], 90),
        "no-data marker": np.float32([*rng.random(80), *[-3.4e38] * 200]),
        "tiny": rng.random(60) * 1e-30,
    }[shape][None]
    for k, least in enumerate(least_costs(image, method), 1):
        labels = segment(image, k, method=method).labels
        cost = sum(run_cost(image[labels == each].astype(float), method) for each in range(k))
        assert cost == pytest.approx(least, rel=1e-10, abs=0)


@METHODS
def test_a_ramp_of_every_16_bit_level_is_cut_evenly(method):
    result = segment(np.arange(65_536, dtype=np.uint16).reshape(256, 256), 64, method=method)
    even = 64 * run_cost(np.arange(1024.0), method)
    assert result.inertia == pytest.approx(even, rel=1e-12)


def test_grey_stored_as_colour_is_optimal_too():
    grey = np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)
    assert (segment(np.dstack([grey] * 3), 7).labels == segment(grey, 7).labels).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("channels", [1, 3])
def test_distinct_values_are_numpys(dtype, channels):
    pixels = (np.random.default_rng(0).integers(0, 6, (500, channels)) * 51).astype(dtype)
    values, places, counts = np.unique(pixels, axis=0, return_inverse=True, return_counts=True)
    for ours, theirs in zip(distinct(pixels), (values, counts, places.ravel()), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("layout", ["C", "F"])
def test_distinct_colours_by_table_in_many_tasks(layout, monkeypatch):
    monkeypatch.setattr(distinct_values, "_ENTRIES_PER_PIXEL", 1 << 24)
    monkeypatch.setattr(distinct_values, "_TASK_PIXELS", 1 << 8)
    monkeypatch.setattr(distinct_values, "_LARGEST_TABLE", 1 << 16)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    pixels = (np.random.default_rng(0).integers(0, 16, (5000, 2)) * 17).astype(np.uint8, layout)
    values, places, counts = np.unique(pixels, axis=0, return_inverse=True, return_counts=True)
    for ours, theirs in zip(distinct(pixels), (values, counts, places.ravel()), strict=True):
        np.testing.assert_array_equal(ours, theirs)

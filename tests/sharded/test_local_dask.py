"""Shards give the bits of an in-memory fit. Dask's local scheduler is the quickest way to them."""

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from gpukmeans import LDA, PCA, ClusteringWarning, InputError, KMeans, KMedians, MiniBatchKMeans
from gpukmeans.backends.sharded import dask_array, dask_session
from gpukmeans.core import refinement
from gpukmeans.estimators.preparation.summary import summarise
from gpukmeans.files import blocks
from gpukmeans.methods import own_distances
from tests.agreement import MODELS, same, same_fit, uneven_weights
from tests.samples import KINDS, awkward, blobs, column

UNEVEN = ((1, 0, 70, 0, 2, 47), (2, 1))


@pytest.fixture(autouse=True, params=["kept", "streamed"])
def _tiny_shards(request, monkeypatch):
    monkeypatch.setattr(dask_array, "SMALLEST_BLOCK_BYTES", 1)
    if request.param == "streamed":
        monkeypatch.setattr(dask_session, "MEMORY_LIMIT", 600)


def both(model, X, chunks, weights=None):
    sharded = model().fit(da.from_array(X, chunks), sample_weight=weights)
    same_fit(sharded, model().fit(X, sample_weight=weights))
    return sharded


@pytest.mark.parametrize("name", [name for name in MODELS if name != "refined"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_model(name, weighted):
    X = awkward("float32", 120, 3)
    X[[0, 50]] = 0
    weights = uneven_weights(120) * (np.arange(120) > 0) if weighted else None
    both(lambda: MODELS[name](3, n_init=2, max_iter=4, random_state=0), X, UNEVEN, weights)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_number(kind):
    for model in KMeans, KMedians:
        X = awkward(kind, 120, 3)
        both(lambda m=model: m(3, init="random", n_init=1, max_iter=2, random_state=1), X, 61)


def test_refinement_and_mini_batches():
    X = blobs(120, 3, 6)
    both(lambda: KMeans(2, n_init=1, max_iter=2, refine=True, random_state=0), X, 61)
    both(lambda: MiniBatchKMeans(3, batch_size=8, max_iter=1, random_state=0), X, UNEVEN)


def test_refills_find_copies_in_other_shards():
    X = awkward("ties", 120, 3)
    start = np.vstack([X[:2], np.full((7, 3), 99)])
    both(lambda: KMeans(9, init=start, max_iter=2), X, UNEVEN)
    with pytest.warns(ClusteringWarning, match="only 2 distinct"):
        both(lambda: KMeans(4, random_state=0), column([0.1] * 3 + [0.7] * 7), 4)


def test_results_for_each_row_are_lazy_and_chunked_like_the_input():
    X = blobs(120, 3, 4)
    lazy, model = da.from_array(X, UNEVEN), KMeans(4, random_state=0).fit(X)
    for method in model.predict, model.transform, model.nearest, lambda X: model.nearest(X, 2):
        found, expected = method(lazy), method(X)
        for ours, theirs in zip(
            *(r if type(r) is tuple else [r] for r in (found, expected)), strict=True
        ):
            assert ours.chunks[0] == UNEVEN[0]
            same(ours, theirs, "rows")
    assert model.score(lazy) == model.score(X)


@pytest.mark.parametrize("model", [PCA(2), LDA()], ids=["PCA", "LDA"])
@pytest.mark.parametrize("shape", [(120, 3), (12, 30)])
def test_projections(model, shape):
    X, y = 1e4 + blobs(*shape, 4), np.arange(shape[0]) % 3
    expected = model.fit_transform(X, y)
    found = model.fit_transform(da.from_array(X, (7, 2)), da.from_array(y, 5))
    np.testing.assert_allclose(found.compute(), expected, atol=1e-8)


def test_unknown_chunk_sizes_and_data_frames():
    X = blobs(120, 3, 4)
    lazy = da.from_array(X, 25)
    filtered, expected = (
        lazy[lazy[:, 0] > 0],
        KMeans(3, n_init=1, random_state=0).fit(X[X[:, 0] > 0]),
    )
    same_fit(KMeans(3, n_init=1, random_state=0).fit(filtered), expected)
    assert np.isnan(filtered.shape[0])
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=3)
    model = KMeans(3, n_init=1, random_state=0).fit(frame[frame["a"] > 0])
    same_fit(model, expected)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_a_bad_cell_is_named_by_its_row_in_the_whole():
    X = blobs(120, 3, 4)
    model = KMeans(2).fit(X)
    X[[117, 119], [2, 0]] = np.nan
    for call in model.fit, model.predict:
        with pytest.raises(InputError, match="NaN at row 117, column 2"):
            call(da.from_array(X, UNEVEN))


def test_a_saved_model_holds_its_labels(tmp_path):
    model = both(lambda: KMeans(2, n_init=1, random_state=0), blobs(120, 3, 4), 61)
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        same(archive["labels_"], model.labels_, "labels")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("params", [{"init": "hierarchical", "max_iter": 0}, {"max_iter": 20}])
def test_fits_that_fetch_samples(params, metric, monkeypatch):
    monkeypatch.setattr(refinement, "coreset_size", lambda n_columns, k: 100)
    X = awkward("float32", 600, 5)
    X[7] = 0
    both(
        lambda: KMeans(10, metric=metric, n_init=1, random_state=0, **params),
        X,
        (250, 5),
        uneven_weights(600),
    )


@pytest.mark.parametrize(("name", "weighted"), [("k-means", 0), ("cosine", 1), ("k-medians", 0)])
def test_limits_on_size(name, weighted):
    X = awkward("ties", 120, 3)
    weights = 2 * np.random.default_rng(0).random(120) if weighted else None
    params = {"init": X[[1, 1, 1, 4]] + 1, "size_max": 45, "max_iter": 3}
    fit = both(lambda: MODELS[name](4, **params), X, 61, weights)
    assert fit.labels_.chunks == ((61, 59),)
    assert weighted or fit.cluster_sizes_.max() <= 45


def test_a_task_carries_only_the_labels_and_weights_of_its_own_rows(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 200)
    rng = np.random.default_rng(0)
    X, labels, weights = rng.random((32_000, 2)), rng.integers(3, size=32_000), rng.random(32_000)
    lazy, sizes = da.from_array(X, 1600), []

    def measuring(graph, keys, **options):
        tasks = dict(graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph)
        sizes.extend(len(cloudpickle.dumps(task)) for task in tasks.values())
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=measuring):
        distances, summary = own_distances(None, lazy, labels), summarise(lazy, weights)
    assert max(sizes) < labels.nbytes / 4
    means = np.array([X[labels == each].mean(axis=0) for each in range(3)])
    np.testing.assert_allclose(distances, np.linalg.norm(X - means[labels], axis=1))
    np.testing.assert_allclose(summary.mean, np.average(X, axis=0, weights=weights))

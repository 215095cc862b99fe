"""A real cluster of worker processes, on loopback."""

import gc
import logging
import os
import time

import cloudpickle
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

from bench.gpu.checks import same_fit
from gpukmeans import PCA, InputError, KMeans, KMedians, progress
from gpukmeans.backends.sharded import dask_array
from gpukmeans.backends.sharded.sites import Site

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture(scope="module")
def running():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running, monkeypatch):
    monkeypatch.setattr(dask_array, "SMALLEST_BLOCK_BYTES", 1)
    running.wait_for_workers(2)
    with running.as_current():
        yield running


def noise(n=3000):
    return da.random.default_rng(0).normal(size=(n, 4), chunks=(500, 4))


def in_memory(lazy):
    return lazy.compute(scheduler="synchronous")


def kmeans(**params):
    return KMeans(5, **{"n_init": 1, "max_iter": 8, "random_state": 0, **params})


def count_sites():
    gc.collect()
    return sum(type(each) is Site for each in gc.get_objects())


def assert_nothing_is_held(client):
    deadline = time.monotonic() + 30  # Workers hear of a release a little later.
    while time.monotonic() < deadline and any(
        client.run(lambda dask_worker: len(dask_worker.data)).values()
    ):
        time.sleep(0.05)
    assert not any(client.run(lambda dask_worker: len(dask_worker.data)).values())
    assert not any(client.run(count_sites).values())


@pytest.mark.parametrize("init", ["k-means++", "k-means||", "random"])
def test_a_fit_is_the_in_memory_one_and_leaves_nothing(init, client):
    model = kmeans(init=init).fit(noise())
    assert_nothing_is_held(client)
    assert isinstance(model.labels_, da.Array)
    same_fit(model, kmeans(init=init).fit(in_memory(noise())))
    assert (model.predict(noise()) == model.labels_).all().compute()


def test_medians_weights_and_components(client):
    X, weights = noise().astype(np.float32), np.arange(3000) % 3
    ours, theirs = (KMedians(3, init=np.eye(3, 4), max_iter=2) for _ in range(2))
    same_fit(ours.fit(X, None, weights), theirs.fit(in_memory(X), None, weights))
    np.testing.assert_allclose(PCA().fit(X).components_, PCA().fit(in_memory(X)).components_)


def test_the_callers_own_blocks_stay(client):
    held = client.persist(noise())
    kmeans().fit(held)
    assert all(future.status == "finished" for future in client.futures_of(held))


def test_traffic_does_not_grow_with_the_rows(client, monkeypatch):
    gather, traffic = client.gather, []

    def counted(futures):
        answers = gather(futures)
        traffic.append(len(cloudpickle.dumps(answers)) // len(answers))
        assert len(answers) <= 2
        return answers

    monkeypatch.setattr(client, "gather", counted)
    largest = []
    for n in 3000, 30_000:
        traffic.clear()
        kmeans(init=np.eye(5, 4)).fit((8 * noise(n)).round().clip(-20, 20).astype(np.int8))
        largest.append(max(traffic[3:-1]))
    assert largest[1] == largest[0] < 2000


@pytest.mark.parametrize("stage", ["seeding", "iterating"])
def test_a_lost_worker_changes_nothing(stage, client):
    pids = client.run(os.getpid)
    holders = []

    def kill_a_worker(event):
        if event[:2] == (stage, 2):
            holders.extend(worker for worker, keys in client.has_what().items() if keys)
            os.kill(pids[holders[0]], 9)

    with progress.follow(kill_a_worker):
        model = kmeans().fit(noise())
    assert holders
    same_fit(model, kmeans().fit(in_memory(noise())))


def test_nothing_stays_after_an_interrupt_or_a_failure(client):
    def interrupt(event):
        if event.stage == "iterating":
            raise KeyboardInterrupt

    with progress.follow(interrupt), pytest.raises(KeyboardInterrupt) as interrupted:
        kmeans().fit(noise())
    X = noise()
    X[2999, 1] = np.inf
    with pytest.raises(InputError, match="row 2999, column 1") as refused:
        kmeans().fit(X)
    with pytest.raises(ZeroDivisionError) as failed:
        kmeans().fit(noise().map_blocks(lambda block: 1 // 0, meta=np.empty((0, 0))))
    assert_nothing_is_held(client)
    assert all(caught.tb for caught in (interrupted, refused, failed))  # Tracebacks hold frames.

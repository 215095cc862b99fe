"""A real cluster of worker processes, on loopback."""

import os

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, Future

from gpukmeans import PCA, DeviceError, InputError, KMeans, KMedians, metrics, progress
from gpukmeans.backends.sharded.dask_cluster import shares
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.prepared import Prepared
from tests.agreement import same_fit
from tests.sharded.holdings import assert_nothing_is_held

pytestmark = [
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


def noise(n=3000):
    return da.random.default_rng(0).normal(size=(n, 4), chunks=(500, 4))


def in_memory(lazy):
    return lazy.compute(scheduler="synchronous")


def kmeans(**params):
    return KMeans(5, **{"n_init": 1, "max_iter": 8, "random_state": 0, **params})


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


@pytest.mark.parametrize("persist", [False, True])
def test_workers_count_the_rows_once(persist, client):
    X, counted = noise(600_000).rechunk(100_000), []
    X = client.persist(X) if persist else X

    def look(event):
        if event.stage == "iterating":
            sizes = client.nbytes(summary=False)
            counted.append(sum(sizes[key] for key, at in client.who_has().items() if at))

    with progress.follow(look):
        kmeans(init="random").fit(X)
    assert X.nbytes <= counted[-1] < 1.2 * X.nbytes


def test_blocks_that_lie_on_one_worker_are_shared_out(client):
    first, held = next(iter(client.nthreads())), {}
    X = client.persist(noise(), workers=[first])

    def look(event):
        if event.stage == "iterating":
            held.update(
                {key: at for key, at in client.who_has().items() if "make_partition" in str(key)}
            )

    with progress.follow(look):
        kmeans().fit(X)
    assert len({workers[0] for workers in held.values()}) == 2


def test_no_rows_travel_in_the_iterations(client):
    sent = []

    def look(event):
        if event.stage == "iterating":
            counts = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            sent.append(sum(counts.values()))

    X = noise(60_000).rechunk(10_000)
    with progress.follow(look):
        kmeans(init="random", max_iter=30, tol=0).fit(X)
    assert len(sent) == 30
    assert sent[-1] - sent[0] < X.nbytes / 8


def test_a_share_follows_the_threads_and_moves_little():
    holders = [["a"]] * 5 + [["b", "a"], ["gone"], ["b"]]
    assert shares(holders, {"a": 1, "b": 3}) == {"a": [0, 1], "b": [5, 7, 2, 3, 4, 6]}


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


@pytest.mark.parametrize(
    "moment", [("placed", 0), ("seeding", 2), ("iterating", 2), ("iterating", 8)]
)
def test_a_lost_worker_changes_nothing(moment, client):
    pids = client.run(os.getpid)
    holders = []

    def kill_a_worker(event):
        if event[:2] == moment:
            holders.extend(worker for worker, keys in client.has_what().items() if keys)
            os.kill(pids[holders[0]], 9)

    with progress.follow(kill_a_worker):
        model = kmeans().fit(noise())
    assert holders
    same_fit(model, kmeans().fit(in_memory(noise())))


def scattered(client, X):
    futures = client.scatter(np.split(X, 6), hash=False)
    return da.concatenate(
        [da.from_delayed(dask.delayed(each), (500, 4), float) for each in futures]
    )


def test_scattered_rows_and_lazy_weights(client):
    X, weights = in_memory(noise()), np.arange(3000) % 3
    model = kmeans().fit(scattered(client, X), sample_weight=da.from_array(weights, 700))
    same_fit(model, kmeans().fit(X, sample_weight=weights))


def test_scattered_rows_that_are_lost_get_a_message(client):
    def kill_the_workers(event):
        for pid in client.run(os.getpid).values() if event[:2] == ("iterating", 2) else ():
            os.kill(pid, 9)

    with progress.follow(kill_the_workers), pytest.raises(DeviceError, match="scattered"):
        kmeans().fit(scattered(client, in_memory(noise())))


def test_worker_partitions_may_be_spilled_and_copied(client):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    spilled = []

    def disturb(event):
        if event.stage in ("seeding", "iterating"):
            partitions = [
                Future(key, client) for key in client.who_has() if "make_partition" in str(key)
            ]
            client.replicate(partitions)
            spilled.extend(client.run(spill).values())

    with progress.follow(disturb):
        model = kmeans().fit(noise())
    assert any(spilled)
    same_fit(model, kmeans().fit(in_memory(noise())))
    assert_nothing_is_held(client)


def test_a_cluster_of_threads_and_labels_that_outlive_it(loopback):
    with Client(n_workers=1, threads_per_worker=3, processes=False, protocol="tcp", **loopback):
        model = kmeans().fit(noise())
    same_fit(model, kmeans().fit(in_memory(noise())))


def test_preparation_metrics_and_frames_as_output(client):
    X, y = noise() * [1, 10, 100, 0], np.arange(3000) % 3
    ours, theirs = (Prepared(kmeans(), Preparation(standardize=True)) for _ in range(2))
    same_fit(ours.fit(X), theirs.fit(in_memory(X)))
    labels = ours.predict(X)
    assert isinstance(labels, da.Array)
    assert metrics.nmi(y, labels) == metrics.nmi(y, theirs.labels_)
    assert metrics.silhouette(X, labels) == metrics.silhouette(in_memory(X), theirs.labels_)
    frame = PCA(2).set_output(transform="pandas").fit_transform(X)
    np.testing.assert_allclose(frame, PCA(2).fit_transform(in_memory(X)), atol=1e-9)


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


def test_limits_on_size(client):
    limited = {"size_min": 590, "size_max": 610, "max_iter": 2, "refine": False}
    model = kmeans(**limited).fit(noise())
    assert_nothing_is_held(client)
    same_fit(model, kmeans(**limited).fit(in_memory(noise())))

import logging

import dask
import pytest
from distributed import Client, LocalCluster

from gpukmeans.backends.sharded import dask_array


@pytest.fixture(scope="session")
def loopback():
    return {
        "scheduler_kwargs": {"dashboard": False},
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }


@pytest.fixture(scope="module")
def running(loopback):
    with (
        # A while after a worker dies, the cluster gives it up for good unless it is there. It may
        # by then have come back and been killed again.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        # By address: a client that holds the cluster waits for workers by overwriting the cluster's
        # list of them, which then trips over the news of a worker that a test has killed.
        Client(cluster.scheduler_address, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running, monkeypatch):
    monkeypatch.setattr(dask_array, "SMALLEST_BLOCK_BYTES", 1)
    running.wait_for_workers(2, timeout=180)
    with running.as_current():
        yield running

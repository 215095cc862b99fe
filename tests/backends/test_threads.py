"""How many threads a job gets."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import sklearn.cluster  # noqa: F401 (It loads an OpenMP library.)
from threadpoolctl import threadpool_info, threadpool_limits

from gpukmeans import KMeans
from gpukmeans.backends import dispatch, threads
from gpukmeans.backends.cpu import work_queue
from gpukmeans.core.metric import EUCLIDEAN
from tests.samples import blobs


@pytest.fixture
def host(monkeypatch):
    """4 cores, and native pools of as many threads, until a test limits them."""
    for library in "OMP", "OPENBLAS", "MKL":
        monkeypatch.delenv(f"{library}_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_ASKED_AT_FIRST", 0)
    monkeypatch.setattr(threads, "_cores", lambda: 4)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    threads._within_quota.cache_clear()
    with threadpool_limits(4):
        yield
    threads._within_quota.cache_clear()


def threads_in_a_fit(monkeypatch):
    counts, run = [], work_queue.run
    with monkeypatch.context() as patch:
        patch.setattr(work_queue, "run", lambda *given: (counts.append(given[1]), run(*given))[1])
        KMeans(8, n_init=1, refine=False, max_iter=2, device="cpu").fit(blobs(50_000, 30, 8))
    return max(counts)


def blas_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_quota_holds_unless_the_user_asks_for_more(host, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    assert threads_in_a_fit(monkeypatch) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "7,1")
    assert threads_in_a_fit(monkeypatch) == 7


def test_a_quota_holds_for_blas_in_a_long_job(host, monkeypatch):
    def job(points):
        with threads.blas_threads(1):
            assert blas_counts() <= {1}
        return threads.thread_count(), blas_counts()

    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    count, of_blas = dispatch.run(job, np.eye(2), None, EUCLIDEAN, device="cpu", work=1e10)
    assert count == 2
    assert of_blas <= {2}
    assert blas_counts() <= {4}


@pytest.mark.parametrize("user_api", [None, "blas", "openmp"])
@pytest.mark.parametrize("limit", [1, 3])
def test_a_limit_from_threadpoolctl_holds_while_it_lasts(limit, user_api, host, monkeypatch):
    if user_api == "blas" and not blas_counts():
        pytest.skip("threadpoolctl cannot control this BLAS")
    with threadpool_limits(limit, user_api):
        assert threads_in_a_fit(monkeypatch) == limit
    assert threads_in_a_fit(monkeypatch) == 4


def test_a_variable_meant_for_blas_is_no_limit(host, monkeypatch):
    for library in "OPENBLAS", "MKL":
        monkeypatch.setenv(f"{library}_NUM_THREADS", "1")
    with threadpool_limits(1, "blas"):
        assert threads.thread_count() == 4


def test_overlapping_holds_on_blas_spare_our_threads_and_are_undone(host):
    before, entered, left = blas_counts(), threading.Event(), threading.Event()

    def outlast():
        with threads.blas_threads(1):
            entered.set()
            assert left.wait(60)

    with ThreadPoolExecutor(1) as pool:
        with threads.blas_threads(1):
            other = pool.submit(outlast)
            assert entered.wait(60)
            assert blas_counts() <= {1}
            assert threads.thread_count() == 4
        left.set()
        other.result()
    assert blas_counts() == before


def test_tasks_get_one_thread_and_keep_their_order(host):
    found = threads.gather(lambda item: (item, threads.thread_count()), range(9))
    assert found == [(item, 1) for item in range(9)]
    assert threads.gather(np.sqrt, []) == []


def test_no_task_outlives_a_failure(host):
    both, finished = threading.Barrier(2, timeout=60), []

    def task(_):
        both.wait()
        if threading.current_thread() is caller:
            raise MemoryError
        time.sleep(0.05)
        finished.append(True)

    caller = threading.current_thread()
    with pytest.raises(MemoryError):
        threads.for_each(task, range(2))
    assert finished


def test_a_small_command_never_asks_for_the_quota(tmp_path):
    np.save(tmp_path / "X.npy", blobs(150, 4, 3))
    command = [sys.executable, "-X", "importtime", "-m", "gpukmeans_cli", "cluster", "X.npy", "-k3"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    finished = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0
    assert "gpukmeans.backends.threads" in finished.stderr
    assert "joblib" not in finished.stderr

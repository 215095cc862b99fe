"""What the workers of a cluster still hold."""

import gc
import time

from gpukmeans.backends.sharded.worker_partition import WorkerPartition


def assert_nothing_is_held(client):
    def held(dask_worker):
        gc.collect()
        return len(dask_worker.data) + sum(
            type(each) is WorkerPartition for each in gc.get_objects()
        )

    deadline = time.monotonic() + 30  # Workers hear of a release a little later.
    while (found := any(client.run(held).values())) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not found

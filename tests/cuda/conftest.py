import os

import pytest

from gpukmeans.backends.cuda.faults import SWITCH
from tests import fake_gpu


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """The pretend machine, or the real GPU if the GPU check is running these tests."""
    monkeypatch.delenv(SWITCH, raising=False)
    if os.environ.get("GPUKMEANS_TEST_ON_HARDWARE"):
        yield None
        return
    fake_gpu.require_emulator()
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path))
    with fake_gpu.installed() as machine:
        yield machine

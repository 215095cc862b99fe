"""The hard cases again, on both GPU backends."""

import pytest

from gpukmeans.backends.cuda.faults import SWITCH
from tests.estimators.test_hard_cases import *  # noqa: F403

del test_long_sums_lose_nothing  # noqa: F821 (it takes no device)


@pytest.fixture(params=["tuned", "plain"])
def device(request, gpu, monkeypatch):
    monkeypatch.setenv(SWITCH, request.param)
    return "cuda"

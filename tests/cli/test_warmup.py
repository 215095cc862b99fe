import numpy as np
import pytest

from gpukmeans import warming
from gpukmeans.backends import deferral
from gpukmeans.backends.cpu.search.plan import plan_for
from gpukmeans.backends.cpu.storage import ABSENT
from gpukmeans.devices import Cpu, Gpu, Survey


def test_it_warms_the_cpu_and_each_usable_gpu(cli, monkeypatch):
    gpus = [Gpu("cuda:0", "Old", 1, "3.5", "Too old."), Gpu("cuda:1", "New", 1, "9.0", None)]
    warmed = []
    monkeypatch.setattr("gpukmeans.devices.survey", lambda: Survey(Cpu("Chip", 4), gpus, None))
    monkeypatch.setattr("gpukmeans_cli.commands.warmup.warm_up", warmed.append)
    lines = cli("warmup").out.splitlines()
    assert [line.partition(": ready after")[0] for line in lines] == warmed == ["cpu", "cuda:1"]
    assert cli("warmup --device tpu").status != 0


def test_its_small_jobs_go_straight_to_the_kernels(cli, monkeypatch):
    monkeypatch.delenv(deferral.SWITCH)
    monkeypatch.setattr(deferral, "tuned_or_plain", None)
    monkeypatch.setattr(warming, "_DTYPES", [np.float64])
    monkeypatch.setattr(warming, "_SHAPES", warming._SHAPES[:1])
    monkeypatch.setattr(warming, "_FRAME_SHAPES", [])
    assert cli("warmup --device cpu").out.startswith("cpu: ready after")


@pytest.mark.parametrize("is_l2", [True, False])
@pytest.mark.parametrize("dtype", warming._DTYPES)
def test_its_shapes_lead_to_every_search_and_filter(dtype, is_l2):
    def kernels(shapes):
        plans = (plan_for(np.empty((n, d), dtype), ABSENT, is_l2, k, False) for n, d, k in shapes)
        return {(plan.search, plan.quantized) for plan in plans}

    usual = [(1000, d, k) for d in (2, 10, 50, 100, 128, 768) for k in (2, 10, 100, 1000)]
    assert kernels(usual) <= kernels(warming._SHAPES[1:])

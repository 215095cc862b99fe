import itertools

import numpy as np
import pytest

from gpukmeans import DeviceError, InputError, KMeans
from gpukmeans.plots.comparison import device_times
from gpukmeans.workflows import comparing
from gpukmeans.workflows.comparing import compare_devices
from tests import fake_gpu

ROWS = np.random.default_rng(0).integers(0, 256, (120, 3), np.uint8)


def on_pretend_machine(device="auto", sizes=(20, 40), **machine):
    fake_gpu.require_emulator()
    with fake_gpu.installed(**machine):
        return compare_devices(ROWS, 2, sizes=sizes, repeats=1, device=device)


def test_default_sizes_end_at_all_the_rows():
    found = compare_devices(ROWS, 3, device="cpu")
    assert [(each.n_samples, each.device) for each in found.timings] == [(100, "cpu"), (120, "cpu")]
    assert not found.problems
    assert len(device_times(found).axes) == 1


def test_the_first_fit_counts_as_start_up_and_the_rest_give_a_median(monkeypatch):
    durations = itertools.chain([10, 1, 7, 2], [3, 3, 3, 3])
    monkeypatch.setattr(
        comparing, "_start", lambda _: ({"cpu": comparing.Contender("cpu", "", 0)}, [])
    )
    monkeypatch.setattr(comparing, "timed", lambda work: (next(durations), work()))
    found = compare_devices(ROWS, 3)
    assert [each.fit_seconds for each in found.timings] == [2, 3]
    assert found.contenders[0].startup_seconds == 8


@pytest.mark.parametrize("sizes", [[], [2], [121], [0], ["9"]])
def test_bad_sizes(sizes):
    with pytest.raises(InputError, match=r"[Ss]ize"):
        compare_devices(ROWS, 3, sizes=sizes)


def test_each_cuda_card_makes_the_cpus_fit():
    found = on_pretend_machine(devices=2)
    assert [each.device for each in found.timings] == ["cpu", "cuda:0", "cuda:1"] * 2
    for cpu, *gpus in (found.timings[:3], found.timings[3:]):
        for gpu in gpus:
            assert (gpu.agreement, gpu.n_iter) == (1, cpu.n_iter)
            assert gpu.speedup == cpu.fit_seconds / gpu.fit_seconds > gpu.speedup_with_upload
    times, speedups, agreements = device_times(found).axes
    assert (len(times.lines), len(speedups.lines), len(agreements.lines)) == (5, 5, 2)


def test_cuda_labels_that_differ_show(monkeypatch):
    fit = KMeans.fit

    def faulty(model, X):
        if fit(model, X).device_ != "cpu":
            model.labels_[:5] = 1 - model.labels_[:5]
        return model

    monkeypatch.setattr(KMeans, "fit", faulty)
    assert on_pretend_machine(sizes=[20]).timings[1].agreement == 0.75


def test_an_old_cuda_card_is_passed_over_unless_it_was_asked_for():
    machine = {"devices": 2, "compute_capability": [61, 90], "sizes": [20]}
    found = on_pretend_machine(**machine)
    assert [each.device for each in found.contenders] == ["cpu", "cuda:1"]
    assert "compute capability 6.1" in found.problems[0]
    assert not on_pretend_machine("cuda:1", **machine).problems
    with pytest.raises(DeviceError, match=r"6\.1"):
        on_pretend_machine("cuda", **machine)


def test_without_a_cuda_driver_the_cpu_is_timed_and_the_reason_given():
    found = on_pretend_machine(missing=["driver"])
    assert {each.device for each in found.timings} == {"cpu"}
    assert "driver" in found.problems[0]
    with pytest.raises(DeviceError, match="driver"):
        on_pretend_machine("cuda", missing=["driver"])


def test_a_full_cuda_card_keeps_its_smaller_sizes():
    fake_gpu.require_emulator()
    rows = np.resize(ROWS, (3_000_000, 3))
    with fake_gpu.installed(memory=8 << 20):
        found = compare_devices(rows, 1, sizes=[20, len(rows)], repeats=1)
    assert [each.device for each in found.timings] == ["cpu", "cuda:0", "cpu"]
    assert "stopped at 3,000,000 rows. The GPU ran out of memory" in found.problems[0]

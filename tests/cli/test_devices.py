import json

from gpukmeans.devices import Cpu, Gpu, Survey


def test_it_lists_this_machine(cli):
    report = json.loads(cli("devices --json").out)
    assert report["cpu"]["threads"] >= 1
    assert report["gpus"] or report["problem"]
    assert cli("devices").out.startswith("cpu ")


def test_it_describes_each_gpu_and_gives_a_problem_once(cli, monkeypatch):
    gpu = Gpu("cuda:0", "Card", 8 << 30, "3.5", "Too old.")
    found = Survey(Cpu("Chip", 4), [gpu], gpu.problem)
    monkeypatch.setattr("gpukmeans_cli.commands.devices.survey", lambda: found)
    assert cli("devices").out.splitlines() == [
        "cpu     Chip, 4 threads",
        "cuda:0  Card, 8.0 GiB, compute capability 3.5",
        "        Not usable: Too old.",
    ]
    assert json.loads(cli("devices --json").out)["gpus"] == [gpu._asdict()]

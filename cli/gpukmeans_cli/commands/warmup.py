import time
from functools import partial
from typing import Annotated

import typer

from gpukmeans import devices
from gpukmeans.warming import warm_up
from gpukmeans_cli import console
from gpukmeans_cli.watching import watch

Device = Annotated[
    str, typer.Option(help="cpu, cuda or cuda:N. With auto, the CPU and every usable GPU.")
]


def warmup(device: Device = "auto") -> None:
    """Compile the usual kernels now, so that no later run waits for them."""
    devices.check(device)
    names = [device]
    if device == "auto":
        gpus = watch("Looking for GPUs", devices.survey).gpus
        names = ["cpu", *(gpu.device for gpu in gpus if not gpu.problem)]
    for name in names:
        began = time.perf_counter()
        watch(f"Warming up {name}", partial(warm_up, name))
        console.show(f"{name}: ready after {time.perf_counter() - began:.1f} s")

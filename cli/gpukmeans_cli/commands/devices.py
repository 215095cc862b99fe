from gpukmeans.devices import Gpu, survey
from gpukmeans.errors import Message
from gpukmeans.support.wording import count
from gpukmeans_cli import console, options
from gpukmeans_cli.watching import watch


def devices(as_json: options.Json = False) -> None:
    """List the CPU and the GPUs, and say why a GPU cannot be used."""
    found = watch("Looking for GPUs", survey)
    if as_json:
        gpus = [gpu._asdict() for gpu in found.gpus]
        console.show_json({"cpu": found.cpu._asdict(), "gpus": gpus, "problem": found.problem})
        return

    rows = [("cpu", f"{found.cpu.name}, {count(found.cpu.threads, 'thread')}")]
    for gpu in found.gpus:
        rows.append((gpu.device, _describe(gpu)))
        if gpu.problem:
            rows.append(("", Message("Not usable: ", gpu.problem)))
    if found.problem and all(found.problem != gpu.problem for gpu in found.gpus):
        rows.append(("cuda", found.problem))
    console.show(*console.columns(rows, "<<"))


def _describe(gpu: Gpu) -> str:
    memory = f"{gpu.memory_bytes / 2**30:.1f} GiB"
    return f"{gpu.name}, {memory}, compute capability {gpu.compute_capability}"

"""Reaching a Dask cluster, and making sure that it can do the work."""

import importlib.util
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpukmeans.errors import DeviceError, InputError

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 10


def require_dask(purpose: str, *others: str) -> None:
    if not all(map(importlib.util.find_spec, ("dask", "distributed", *others))):
        raise InputError(f'{purpose} needs the dask extra: pip install "gpukmeans[dask]"')


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A ``distributed.Client`` that is the default one. Its end frees all that it left."""
    require_dask("A scheduler")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise DeviceError(
            f"No Dask scheduler answers at {address} ({error.__cause__ or error!s:.100}). "
            "Start one with 'dask scheduler', and give the address that it prints."
        ) from None
    with client, explained_losses():
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise DeviceError(
                f"The scheduler has no workers. Start some with 'dask worker {address}'."
            ) from None
        yield client


@contextmanager
def explained_losses() -> Iterator[None]:
    """Dask makes up for a lost worker by itself. These are the losses that it cannot."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise DeviceError(
            "Each worker that took on one part of the job died, most likely for want of memory. "
            "Give the workers more memory, or the data smaller chunks."
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise DeviceError(
            "The cluster lost the job: its scheduler stopped, or a worker died with scattered "
            "rows that cannot be made again. Check the cluster, and start again."
        ) from error


def current_client() -> Any:
    """The client that Dask would compute with, or ``None`` for a local scheduler."""
    import dask
    from distributed import Client

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    return client if isinstance(client, Client) else None


def check_workers(packages: Sequence[str] = (), paths: Sequence[Path] = ()) -> None:
    """Fail now if a worker lacks a package or a file. Dask would fail later, and obscurely."""
    if (client := current_client()) is None:
        return

    # A nested function travels by value, so it runs where gpukmeans is not installed.
    def lacking(packages: list[str], paths: list[str]) -> tuple[list[str], list[str]]:
        absent = [name for name in packages if not importlib.util.find_spec(name)]
        return absent, [path for path in paths if not os.access(path, os.R_OK)]

    found = client.run(lacking, ["gpukmeans", *packages], [str(path.resolve()) for path in paths])
    answers = {f"The worker at {worker}": answer for worker, answer in found.items()}
    answers["The scheduler"] = client.run_on_scheduler(lacking, ["gpukmeans"], [])
    for who, (absent, unreadable) in answers.items():
        if absent:
            raise DeviceError(
                f'{who} lacks {absent[0]}. Run pip install "gpukmeans[dask]" there, and restart it.'
            )
        if unreadable:
            raise InputError(
                f"{who} cannot read {unreadable[0]}. Put the data where every worker finds it "
                "under that path, such as on a shared disk."
            )

"""The life of the process: its streams, its signals and its exit."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn


class _Stopped(BaseException):
    """Unwinds the main thread on a signal. Unlike KeyboardInterrupt, it gets past typer."""

    def __init__(self, signal_number: int) -> None:
        self.status = 128 + signal_number


class _WithoutPandas:
    """pyarrow imports pandas if it can, which takes longer than reading most tables does."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command does not use pandas.", name=name)


def main() -> NoReturn:
    gc.set_threshold(5_000_000)  # Importing and compiling make many objects, and little garbage.
    try:
        _stop_on_signals()
        _escape_unencodable_output()
        # A Dask client compares its packages with those of the workers.
        if not any(argument.startswith("--scheduler") for argument in sys.argv):
            sys.meta_path.insert(0, _WithoutPandas())
        # Imported here so that Ctrl-C is handled while the library and typer load.
        from gpukmeans_cli.app import run

        status = run()
    except _Stopped as stopped:
        try:
            if sys.stderr is not None:
                print("Interrupted.", file=sys.stderr, flush=True)
        finally:
            # Unwinding has removed any unfinished file. A normal exit would now wait for the
            # threads that are still fitting or compiling.
            os._exit(stopped.status)
    _drop_unwritable_output()
    gc.freeze()  # Spares the exit from searching Numba's many objects for garbage.
    sys.exit(status)


def _stop_on_signals() -> None:
    def stop(signal_number: int, _frame: object) -> NoReturn:
        raise _Stopped(signal_number)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        # A shell script starts its background jobs with Ctrl-C ignored, and means it.
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, stop)


def _escape_unencodable_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As standard error already does.


def _drop_unwritable_output() -> None:
    """Python flushes once more as it exits, and would complain of a closed pipe or a full disk."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

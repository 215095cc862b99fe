"""Run long work so that its progress shows and Ctrl-C always gets through.

Python handles a signal only in the main thread, and only between bytecodes. LLVM can keep a thread
for seconds, and an exception raised in one of its ctypes callbacks is lost. So the work runs in
another thread while the main one watches. Write files after the work, never in it: an interrupt
unwinds the main thread alone.
"""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from gpukmeans import progress
from gpukmeans.errors import ClusteringWarning, DeviceWarning, Message
from gpukmeans_cli import console
from gpukmeans_cli.spelling import spelt
from gpukmeans_cli.status import status_for_stderr

Result = TypeVar("Result")

_REDRAW_SECONDS = 0.1


def watch(title: str, work: Callable[[], Result]) -> Result:
    """Return ``work()``, showing its progress under ``title`` and then its warnings as notes."""
    status = status_for_stderr(title)

    def followed() -> Result:
        with progress.follow(status.record):
            return work()

    began = time.monotonic()
    executor = ThreadPoolExecutor(1)
    with warnings.catch_warnings(record=True) as warned:
        for category in (ClusteringWarning, DeviceWarning):
            warnings.simplefilter("always", category)
        try:
            future = executor.submit(followed)
            while not future.done():
                wait([future], _REDRAW_SECONDS)
                status.draw(time.monotonic() - began)
        finally:
            status.clear()
            executor.shutdown(wait=False)

    result = future.result()
    for text in dict.fromkeys(_text_of(warning.message) for warning in warned):
        console.note(text)
    return result


def _text_of(warning: Warning | str) -> str:
    """The warning on one line. A library's ``Message`` is its first argument."""
    first = next(iter(getattr(warning, "args", ())), None)
    return " ".join(spelt(first if isinstance(first, Message) else str(warning)).split())

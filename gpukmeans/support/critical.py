"""Work that would leave the process broken if it stopped half-way."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def critical_section() -> Iterator[None]:
    """One thread enters at a time, and a fork or a Ctrl-C waits until it has left.

    A child would inherit the locks that the work holds, but not the thread that releases them. An
    interrupt would leave a package half imported, or be lost in a callback from C.
    """
    with _lock:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return
        received = []
        signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if received:
                handler(*received[0])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )

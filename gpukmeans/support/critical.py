"""Work that would leave the process broken if it stopped half-way."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.RLock()
_other_locks: list[Any] = []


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


def hold_across_forks(lock: Any) -> None:
    """Have a fork also wait for a lock that is taken both inside critical sections and outside."""
    with _lock:
        _other_locks.append(lock)


def _before_fork() -> None:
    _lock.acquire()  # This one comes first, as it does for a thread inside a section.
    for lock in _other_locks:
        lock.acquire()


def _after_fork() -> None:
    for lock in (*_other_locks, _lock):
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )

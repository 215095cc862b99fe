"""Show progress on standard error: a live line on a terminal, a few plain lines elsewhere."""

import os
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from threading import Lock

from gpukmeans.progress import Event
from gpukmeans_cli import console

_COMPILING = "Compiling for this machine (first run only)"


class Status(ABC):
    """Any thread may ``record`` an event. Only the main thread draws."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._lock = Lock()
        self._start = ""
        self._step = ""
        self._compiling = 0
        self._has_compiled = False

    def record(self, event: Event) -> None:
        with self._lock:
            match event.stage:
                case "compiling":
                    self._compiling += 1
                    self._has_compiled = True
                case "compiled":
                    self._compiling -= 1
                case "placed":
                    pass
                case "start":
                    several = event.total > 1 and event.done < event.total
                    self._start = f"start {event.done + 1} of {event.total}" if several else ""
                case "iterating":
                    self._step = f"iteration {event.done}"
                case stage:
                    self._step = f"{stage} {event.done} of {event.total}" if event.total else stage

    def _line(self, seconds: float) -> str:
        with self._lock:
            if self._compiling:
                return f"{_COMPILING}, {seconds:.0f} s"
            details = filter(None, (self._start, self._step, f"{seconds:.0f} s"))
            return f"{self._title}: {', '.join(details)}"

    @abstractmethod
    def draw(self, seconds: float) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...


class LiveLine(Status):
    """Uses a carriage return and no escape codes, which older Windows consoles would print."""

    _drawn = ""

    def draw(self, seconds: float) -> None:
        # A line that wrapped could not be overwritten.
        self._replace(self._line(seconds)[: _terminal_width() - 1])

    def clear(self) -> None:
        self._replace("")

    def _replace(self, line: str) -> None:
        if line != self._drawn:
            erased, self._drawn = " " * len(self._drawn), line
            console.to_stderr(f"\r{erased}\r{line}")


class PlainLines(Status):
    """The gap between lines doubles, so that a log of any run stays short."""

    _next_line_at = 2.0
    _told_of_compiling = False

    def draw(self, seconds: float) -> None:
        if self._has_compiled and not self._told_of_compiling:
            self._told_of_compiling = True
            console.tell(_COMPILING)
        if seconds >= self._next_line_at and not self._compiling:
            self._next_line_at = 2 * seconds
            console.tell(self._line(seconds))

    def clear(self) -> None:
        """A log keeps its lines."""


def status_for_stderr(title: str) -> Status:
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    return LiveLine(title) if on_terminal else PlainLines(title)


def _terminal_width() -> int:
    # shutil.get_terminal_size asks standard output, which may be a file.
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80

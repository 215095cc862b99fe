"""Write files so that a failure or an interrupt leaves the earlier ones whole."""

import errno
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from gpukmeans.errors import InputError

StrPath = str | os.PathLike[str]

Writer = Callable[[BinaryIO], object]

_SHARING_VIOLATION = 32
_CURES = {
    errno.ENOENT: "its folder does not exist. Create the folder, or choose another path.",
    errno.EISDIR: "it is a folder. Name a file inside it.",
}


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Give a seekable binary file that takes the place of ``path`` only if the block succeeds.

    A symbolic link keeps pointing at the new file, and a replaced file keeps its permissions.
    A pipe, a device or this process's own output cannot be replaced, so it is sent the bytes.
    """
    path = Path(path)
    with _send(path) if _is_stream(path) else _replace(path) as file:
        yield file


def write_together(outputs: Iterable[tuple[StrPath, Writer]]) -> None:
    """Call each writer with its file. No file is replaced until all of them have been written."""
    with ExitStack() as unfinished:
        # Streams can still fail as they close, so they go last here in order to close first.
        for path, write in sorted(outputs, key=lambda output: _is_stream(Path(output[0]))):
            file = unfinished.enter_context(atomic_write(path))
            write(file)
            file.flush()  # A full disk must show now, before any file is replaced.


def check_writable(path: StrPath) -> None:
    """Raise InputError if ``path`` cannot be written, so that no long work is done in vain."""
    path = Path(path)
    try:
        if not _is_stream(path):
            with _temporary_beside(_replaceable(path)):
                pass
        elif not os.access(path, os.W_OK):
            raise _os_error(errno.EACCES, path)
    except OSError as error:
        cure = _CURES.get(error.errno or 0, f"{error.strerror}. Choose another path.")
        raise InputError(f"Cannot write {path}: {cure}") from None


def check_outputs(outputs: Iterable[StrPath], inputs: Iterable[StrPath] = ()) -> None:
    """Raise InputError unless each output can be written and harms no input or other output."""
    taken = [(Path(path), "the input") for path in inputs]
    for path in map(Path, outputs):
        check_writable(path)
        for other, role in taken:
            if _same_file(path, other):
                raise InputError(
                    f"Writing {path} would overwrite {role} {other}. Choose another name."
                )
        if not _is_stream(path):
            taken.append((path, "the other output"))


@contextmanager
def _replace(path: Path) -> Iterator[BinaryIO]:
    target = _replaceable(path)
    with _temporary_beside(target) as (temporary, file):
        # The target may be new, and some file systems have no permissions to copy.
        with suppress(OSError):
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()  # Windows cannot rename an open file.
        temporary.replace(target)


@contextmanager
def _temporary_beside(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    # tempfile's files are private to their owner, whereas a result should follow the umask.
    temporary = target.with_name(f".gpukmeans-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield temporary, file
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(target)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def _send(path: Path) -> Iterator[BinaryIO]:
    buffer = io.BytesIO()
    yield buffer
    # Opening /dev/stdout afresh would erase a file that the shell is appending to.
    descriptor = _standard_descriptor(path)
    try:
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as sink:
            sink.write(buffer.getvalue())
    except OSError as error:
        error.filename = str(path)
        raise


def _replaceable(path: Path) -> Path:
    """The file behind any links. Raises OSError wherever opening it for writing would."""
    target = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(target.stat().st_mode):
            raise _os_error(errno.EISDIR, path)
        if not os.access(target, os.W_OK):
            raise _os_error(errno.EACCES, path)
        if sys.platform == "win32":
            _check_closed(target, path)
    return target


def _check_closed(target: Path, path: Path) -> None:
    """Windows neither replaces nor renames an open file, even to the name that it has."""
    try:
        target.rename(target)
    except PermissionError as error:
        if getattr(error, "winerror", None) != _SHARING_VIOLATION:
            raise
        raise InputError(
            f"Cannot write {path}: a program such as Excel has it open. "
            "Close it there, or choose another name."
        ) from None


def _is_stream(path: Path) -> bool:
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or _standard_descriptor(path) is not None


def _standard_descriptor(path: Path) -> int | None:
    """1 or 2 if ``path`` is where this process's standard output or standard error goes."""
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            # Windows gives every pipe and device the inode 0.
            if status.st_ino and os.path.samestat(status, path.stat()):
                return descriptor
    return None


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        # One does not exist yet. Windows and macOS would give both spellings the same file.
        return os.path.realpath(first).casefold() == os.path.realpath(second).casefold()


def _os_error(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), str(path))

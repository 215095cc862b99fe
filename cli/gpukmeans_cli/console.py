"""Results go to standard output and all else to standard error, always as plain text.

Every library message that is printed here names options in place of Python parameters.
"""

import errno
import json
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from gpukmeans_cli.spelling import spelt

# Control codes, direction overrides, undecodable bytes and line breaks.
_UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def show(*lines: str) -> None:
    try:
        # Flushed here, so that a closed pipe or a full disk shows while it can still be handled.
        print("\n".join(_escaped(spelt(line)) for line in lines), flush=True)
    except OSError as error:
        if error.errno == errno.EINVAL:  # This is how Windows reports a closed pipe.
            error.errno = errno.EPIPE
        raise


def show_json(value: object) -> None:
    show(json.dumps(spelt(value)))


def tell(*lines: str) -> None:
    to_stderr("".join(f"{_escaped(spelt(line))}\n" for line in lines))


def note(line: str) -> None:
    tell(f"Note: {spelt(line)}")


def to_stderr(text: str) -> None:
    """Write our own text as it is. Work goes on even if standard error is closed."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)


def columns(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Lay out cells in columns. ``alignment`` has a ``<`` or a ``>`` for each."""
    cells = [[_escaped(spelt(cell)) for cell in row] for row in rows]
    widths = [_widest(column) for column in zip(*cells, strict=True)]
    return ["  ".join(map(_pad, row, widths, alignment)).rstrip() for row in cells]


def columns_in_blocks(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table too wide for the terminal goes on in further blocks, each with the first column."""
    first, *others = zip(*rows, strict=True)
    room = shutil.get_terminal_size((100, 24)).columns - 1 - _widest(first)
    blocks: list[list[Sequence[str]]] = []
    left = 0
    for column in others:
        if (needed := 2 + _widest(column)) > left:
            blocks.append([first])
            left = room
        blocks[-1].append(column)
        left -= needed
    tables = (columns(list(zip(*block, strict=True)), ">" * len(block)) for block in blocks)
    return [line for table in tables for line in ("", *table)][1:]


def clipped(name: str, most: int = 36) -> str:
    """Cut the middle out of a long name, since names often differ only at one end."""
    half = (most - 3) // 2
    return name if len(name) <= most else f"{name[:half]}...{name[-half:]}"


def _escaped(text: str) -> str:
    """Escape what a terminal would obey, since file and class names can hold anything."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in _UNSAFE_CATEGORIES
        else character
        for character in text
    )


def _width(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _widest(cells: Sequence[str]) -> int:
    return max(_width(_escaped(cell)) for cell in cells)


def _pad(cell: str, width: int, side: str) -> str:
    padding = " " * (width - _width(cell))
    return cell + padding if side == "<" else padding + cell

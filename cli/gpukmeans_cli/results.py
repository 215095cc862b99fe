"""Write a command's files, and then show its summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpukmeans import files
from gpukmeans.support.atomic import Writer
from gpukmeans_cli import console


def write_and_show(
    writers: Sequence[tuple[Path, Writer]], summary: Any, text: Sequence[str], as_json: bool
) -> None:
    """Files go first, so that a closed standard output costs no result."""
    files.write_together(writers)
    if as_json:
        console.show_json(summary)
    else:
        console.show(*text)
    console.tell(*(f"Wrote {path}" for path, _ in writers))

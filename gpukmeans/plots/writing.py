"""Figures as files."""

from pathlib import Path

from gpukmeans.errors import InputError
from gpukmeans.plots.figure import Figure
from gpukmeans.support.atomic import StrPath, Writer, check_writable, write_together

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff")


def check_path(path: StrPath) -> None:
    """Raise InputError unless a figure can be written to ``path``, before any work is done."""
    _format(path)
    check_writable(path)


def figure_writer(path: StrPath, figure: Figure) -> Writer:
    """A writer for ``files.write_together``, in the format that the name ends in."""
    name = _format(path)
    return lambda file: figure.savefig(file, format=name)


def save(figure: Figure, path: StrPath) -> None:
    """Write the whole figure, or leave ``path`` as it was."""
    check_path(path)
    write_together([(path, figure_writer(path, figure))])


def _format(path: StrPath) -> str:
    if (name := Path(path).suffix.lower()[1:]) not in _FORMATS:
        raise InputError(f"Cannot write a figure as {path}. End the name in .png, .svg or .pdf.")
    return name

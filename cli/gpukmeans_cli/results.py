"""Write a command's files, and then show its summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpukmeans import files
from gpukmeans.core.arrays import Array
from gpukmeans.files import Dataset
from gpukmeans.methods import own_distances
from gpukmeans.support.atomic import Writer
from gpukmeans.writers.formats import suffix_of
from gpukmeans_cli import console


def labels_writer(path: Path, model: Any, rows: Array, labels: Array, dataset: Dataset) -> Writer:
    """What ``--out`` gets. Only a table has room for the distances."""
    has_room = dataset.is_table and suffix_of(path) != ".npy"
    distances = own_distances(model, rows, labels) if has_room else None
    return files.labels_writer(path, labels, dataset, distances)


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

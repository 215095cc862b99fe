"""True classes from a table of their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpukmeans.errors import InputError
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import as_classes
from gpukmeans.files.tables.grid import Grid, as_text, matching
from gpukmeans.support.wording import quote


def labels_from_table(grid: Grid, lengths: list[int], files: Sequence[Path]) -> np.ndarray:
    """A heading that the format does not declare must still be the first row of ``grid``."""
    path = grid.path
    blocks = [block.columns for block in grid.blocks]
    columns = [pa.concat_arrays([*map(as_text, parts)]) for parts in zip(*blocks, strict=True)]
    if len(columns) == 1 and grid.names is None and not _has_a_line_a_row(columns, lengths):
        # Then blank lines are only spacing. Otherwise each stands for a label that is missing.
        columns = [columns[0].filter(~matching(columns[0], r"^\s*$"))]
    if not columns or not len(columns[0]):
        raise InputError(f"{path} has no rows. Give one label for each row.")
    if len(columns[0]) == 1 and grid.width in lengths:
        columns = [pa.concat_arrays(columns)]
    names = grid.names or [""] * len(columns)
    if grid.names is None and _has_heading(columns, lengths):
        names, columns = [cells[0].as_py() for cells in columns], [cells[1:] for cells in columns]

    chosen = [at for at, name in enumerate(names) if roles.names_classes(name.strip())]
    chosen = chosen or [at for at, cells in enumerate(columns) if len(cells.unique()) < len(cells)]
    if len(columns) > 1 and len(chosen) != 1:
        raise InputError(
            f"{path} has {len(columns):,} columns. Keep one, or head the classes with 'label'."
        )
    y, gaps = as_classes(columns.pop(chosen[0] if chosen else 0))
    if gaps.any():
        raise InputError(f"{path} has no label in row {gaps.argmax() + 1:,}. Give it a class.")
    return y[_order(files, columns[0].to_pylist(), path)] if files and columns else y


def _has_a_line_a_row(columns: list[pa.Array], lengths: list[int]) -> bool:
    return len(columns[0]) > 0 and len(columns[0]) - _has_heading(columns, lengths) in lengths


def _has_heading(columns: list[pa.Array], lengths: list[int]) -> bool:
    firsts = [cells[0].as_py().strip() for cells in columns]
    if any(map(roles.names_classes, firsts)):
        return True
    # pandas heads a column without a name with 0.
    is_unique = firsts[-1] == "0" or columns[-1][1:].index(columns[-1][0]).as_py() < 0
    return len(columns[0]) - 1 in lengths and len(columns[0]) not in lengths and is_unique


def _order(files: Sequence[Path], listed: list[str], path: Path) -> list[int]:
    """Where each image is in a list of names, which may lack their folders or their suffixes."""
    places = {name.strip().replace("\\", "/"): place for place, name in enumerate(listed)}
    order = []
    for file in files:
        found = [places[key] for key in (file.as_posix(), file.name, file.stem) if key in places]
        if not found:
            raise InputError(f"{path} has no label for {quote(file.as_posix())}. Add its row.")
        order.append(found[0])
    return order

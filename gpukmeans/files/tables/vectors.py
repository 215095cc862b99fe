"""Columns that hold a list of numbers in each cell, as an Arrow type or as text."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, is_gap, present
from gpukmeans.files.tables.grid import Cells, Grid, as_mask, is_list
from gpukmeans.files.tables.numbers import is_vector
from gpukmeans.support.wording import quote

SHORTEST_EMBEDDING = 8

_FIRST_CELLS = 8
_LISTS_MEASURED = 1024
# What NumPy and PyTorch print around the numbers, as in array([np.float32(1)], dtype=object).
_CALLS = r"[\w.]*\(|\)|,\s*[a-z]+=.*"


def find_vectors(grid: Grid) -> None:
    """Enter the columns of vectors in ``grid``, from the first lists of each."""
    waiting = {field for field, place in enumerate(grid.fields) if isinstance(place, int)}
    seen, waiting = [], waiting - grid.declared.keys()
    for block in grid.blocks:
        seen.append(block)
        for field in sorted(waiting) if len(block.lines) else ():
            cells = block.columns[field]
            if is_list(cells.type) and cells.null_count == len(cells):
                continue
            waiting.remove(field)
            if is_list(cells.type) or _holds_vectors_as_text(cells):
                _measure(grid, field, cells)
        if not waiting:
            break
    grid.blocks = chain(seen, grid.blocks)


def as_lists(cells: Cells) -> Cells:
    """Text such as "[1, 2.5]" as lists of the numbers' texts. A missing or empty one is null."""
    if is_list(cells.type):
        return cells
    cells = cells.cast(pa.string())
    if any(re.search(r"\w\(", cell) for cell in cells[:_FIRST_CELLS].to_pylist()):
        cells = pc.replace_substring_regex(cells, _CALLS, "")
    bare = pc.ascii_trim(cells, "[](){}, \t\n")
    bare = pc.if_else(is_gap(pc.utf8_slice_codeunits(bare, 0, 16)), None, bare)
    # Arrow's replace_substring is several times slower.
    validity, offsets, text = bare.buffers()
    codes = np.frombuffer(text or b"", np.uint8)
    spaced = pa.py_buffer(np.where(codes == ord(","), np.uint8(ord(" ")), codes))
    bare = pa.Array.from_buffers(bare.type, len(bare), [validity, offsets, spaced])
    return pc.ascii_split_whitespace(bare)


def flattened(cells: Cells, items: list[Column], path: Path) -> Cells:
    """The items of each row's list in turn. Those of a missing list are missing."""
    lists, length = as_lists(cells), len(items)
    check_lengths(lists, length, items[0].name.removesuffix("[0]"), path)
    flat = lists.flatten()
    if lists.null_count:
        is_there = as_mask(lists.is_valid()).repeat(length)
        flat = flat.take(pa.array(is_there.cumsum() - 1, mask=~is_there))
    return flat.fill_null("") if pa.types.is_string(flat.type) else flat


def check_lengths(lists: Cells, length: int, name: str, path: Path) -> None:
    if (_lengths(lists) != length).any():
        raise InputError(
            f"{path} has {roles.RAGGED} in column {quote(name)}. Give each row a list of one "
            "length, or nothing where it has none."
        )


def _lengths(lists: Cells) -> np.ndarray:
    return pc.list_value_length(lists).drop_null().to_numpy()


def _holds_vectors_as_text(cells: Cells) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    first = present(cells[:_LISTS_MEASURED])[:_FIRST_CELLS].to_pylist()
    return 2 * sum(map(is_vector, first)) > len(first)


def _measure(grid: Grid, field: int, cells: Cells) -> None:
    lists = as_lists(cells.drop_null()[:_LISTS_MEASURED])
    if not len(lengths := _lengths(lists)):
        return
    items, length = lists.drop_null()[0].values, int(np.median(lengths))
    # A few odd ones among embeddings are faults to report, and no reason to leave the rest out.
    least_share = 0.75 if length >= SHORTEST_EMBEDDING else 1
    if pa.types.is_string(items.type) and "..." in items.to_pylist():
        grid.declared[field] = roles.ABRIDGED
    elif (lengths == length).mean() < least_share:
        grid.declared[field] = roles.RAGGED
    elif length:
        grid.vectors[field] = length

"""CSV that a spreadsheet opens as it was meant."""

import codecs
import re
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.backends.threads import in_background, thread_count
from gpukmeans.writers.cells import as_text

_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_SIGNED_AMOUNT = r"^ *[-+]+[\d.,%$€£ ]*(\d[eE][-+]?\d+)?$"
# Where Excel splits at semicolons or tabs, it sees no quotes around a cell that follows a comma.
_INNER_FORMULA = r'([;\t\r\n])([ "]*[-+=@])'
_NEEDS_QUOTES = '",;\t\r\n'
_MAY_START_A_FORMULA = np.isin(np.arange(256), list(b"-+=@ \t\r\n\f"))
_BLOCK_CELLS = 1 << 19
_FEWEST_ROWS = 256
_MOST_THREADS = 4


def write_csv(file: BinaryIO, batches: Callable[[], Iterable[pa.Table]]) -> None:
    """Excel reads UTF-8 as a legacy encoding unless it has a mark, so other than ASCII gets one."""
    start = file.tell()
    for text in _texts(batches()):
        if not text.isascii():
            break
        file.write(text)
    else:
        return
    file.seek(start)
    file.write(codecs.BOM_UTF8)
    for text in _texts(batches()):
        file.write(text)


def _texts(batches: Iterable[pa.Table]) -> Iterable[bytes]:
    """Threads make the lines of a few blocks while the next ones are fetched."""
    first = next(rest := iter(batches))
    header = ",".join(_escaped(pa.array(first.column_names)).to_pylist())
    # Excel takes a file that starts with a bare ID for the SYLK format.
    yield (re.sub(r"^ID[^,]*", r'"\g<0>"', header) + "\n").encode()
    n_threads, pending = min(thread_count(), _MOST_THREADS), deque[Future[bytes]]()
    for table in chain([first], rest):
        for block in table.to_batches(max(_BLOCK_CELLS // table.num_columns, _FEWEST_ROWS)):
            pending.append(in_background(_lines, block))
            if len(pending) >= n_threads:
                yield pending.popleft().result()
    yield from (each.result() for each in pending)


def _lines(block: pa.RecordBatch) -> bytes:
    columns = [
        as_text(cells) if pa.types.is_primitive(cells.type) else _escaped(as_text(cells))
        for cells in block.columns
    ]
    if len(columns) == 1:  # Readers skip a blank line.
        columns = [pc.if_else(pc.equal(columns[0], ""), '""', columns[0])]
    columns[-1] = pc.binary_join_element_wise(columns[-1], "", "\n")
    return _characters(pc.binary_join_element_wise(*columns, ","))[0]


def _escaped(cells: Any) -> Any:
    """Put an apostrophe before each formula, and quotes where needed. Few columns need either."""
    text, starts = _characters(cells)
    has_breaks = any(each in text for each in _NEEDS_QUOTES.encode())
    suspects = _MAY_START_A_FORMULA[np.frombuffer(text + b"0", np.uint8)[starts]]
    if suspects.any():
        some = cells.filter(suspects)
        is_amount = pc.match_substring_regex(some, _SIGNED_AMOUNT)
        is_formula = pc.and_not(pc.match_substring_regex(some, _FORMULA), is_amount)
        if is_formula.true_count:
            guarded = pc.if_else(is_formula, pc.binary_join_element_wise("'", some, ""), some)
            cells = pc.replace_with_mask(cells, suspects, guarded)
    if not has_breaks:
        return cells
    cells = pc.replace_substring_regex(cells, _INNER_FORMULA, r"\1'\2")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{_NEEDS_QUOTES}]"), quoted, cells)


def _characters(cells: Any) -> tuple[bytes, np.ndarray]:
    """The texts end to end, as Arrow holds them, and where each one starts."""
    _, offsets, characters = cells.buffers()
    ends = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    return characters[ends[0] : ends[-1]].to_pybytes(), ends[:-1] - ends[0]

"""Weka's ARFF, whose header declares each column's name and type.

SciPy's reader takes neither strings nor sparse rows.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.columns import LABEL_NAMES
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.encodings import guess_encoding, open_text
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.sniff import damaged
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.grid import Block, Grid, Row, as_block
from gpukmeans.support.wording import some

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|[a-z]+)")
_VALUE = re.compile(rf"%.*|{_QUOTED}|[^\s,{{}}]+")
_NUMERIC = ("numeric", "real", "integer")
_BLOCK_CELLS = 1 << 17


def open_arff(path: Path, options: Options) -> Grid | StoredArray:
    lines = _lines(path, options.encoding or guess_encoding(path))
    names, kinds = [], []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.match(line):
            names.append(_unquoted(found[1]))
            kinds.append(found[2] if found[2].startswith("{") else found[2].lower())
        elif line.lower().startswith("@attribute"):
            raise damaged(path, f"line {number:,} declares no name and type")
    if "relational" in kinds:
        raise InputError(f"{path} has a table in each row. Save it as flat ARFF or as CSV.")
    if not names or (first := next(lines, None)) is None:
        raise damaged(path, "it has no attributes, or no data below them")
    # Weka takes the last attribute for the class, unless it is told of another.
    named = [at for at, name in enumerate(names) if name.casefold() in LABEL_NAMES]
    label = named[-1] if named else len(names) - 1
    labels = [label] if kinds[label].startswith("{") else []
    if first[1].startswith("{"):
        return _sparse(chain([first], lines), names, kinds, labels, path)
    declared = {at: roles.TEXT for at, kind in enumerate(kinds) if kind not in _NUMERIC}
    declared |= dict.fromkeys(labels, roles.CLASS)
    grid = Grid(path, names, len(names), iter(()), [], "line", declared=declared, has_totals=False)
    grid.blocks = _blocks(chain([first], lines), grid)
    return grid


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line and not line.startswith("%"):
                yield number, line


def _values(line: str, width: int = 0) -> list[str]:
    """Commas or spaces part values, but some files have spaces in values without quotes."""
    if not any(map(line.__contains__, "'\"%")) and len(cells := line.split(",")) == width:
        return [*map(str.strip, cells)] if " " in line or "\t" in line else cells
    return [_unquoted(value) for value in _VALUE.findall(line) if not value.startswith("%")]


def _unquoted(value: str) -> str:
    return re.sub(r"\\(['\"%\\])", r"\1", value[1:-1]) if value[0] in "'\"" else value


def _blocks(lines: Iterator[tuple[int, str]], grid: Grid) -> Iterator[Block]:
    path, width = grid.path, grid.width
    while rows := [
        Row(at, _values(line, width)) for at, line in islice(lines, _BLOCK_CELLS // width + 1)
    ]:
        for row in rows:
            if len(row.cells) != width:
                raise InputError(
                    f"In {path}, line {row.line:,} does not have its {width:,} values. Mend it, or "
                    "if it ends in a weight in braces, save the weights as an attribute."
                )
        yield as_block(rows, grid)


def _sparse(
    lines: Iterable[tuple[int, str]],
    names: list[str],
    kinds: list[str],
    labels: list[int],
    path: Path,
) -> StoredArray:
    """A row lists places and values. One that is left out is 0, or its attribute's first level."""
    from scipy.sparse import csr_array

    levels = {at: _values(kind) for at, kind in enumerate(kinds) if kind.startswith("{")}
    flags = {at for at in levels if levels[at] == ["0", "1"]}
    kept = [at for at, kind in enumerate(kinds) if kind in _NUMERIC or at in flags]
    columns = {str(at): column for column, at in enumerate(at for at in kept if at not in labels)}
    values, indices, ends, y = array("d"), array("i"), [0], []
    for number, line in lines:
        try:
            row = dict(zip(*[iter(_values(line))] * 2, strict=True))
            if line[0] + line[-1] != "{}" or max(map(int, row), default=0) >= len(names):
                raise ValueError
            y += [row.get(str(at), levels[at][0]) for at in labels]
            values.extend(float(row[at].replace("?", "nan")) for at in row if at in columns)
        except (IndexError, ValueError):
            raise damaged(path, f"line {number:,} is not a sparse row of its attributes") from None
        indices.extend(columns[at] for at in row if at in columns)
        ends.append(len(indices))
    others = [name for at, name in enumerate(names) if str(at) not in columns]
    return StoredArray(
        csr_array((values, indices, ends), (len(ends) - 1, len(columns))),
        notes=[f"Not used as features: {some(others, 20)}."] * bool(others),
        names=[names[int(at)] for at in columns],
        y=np.array(y) if y and "?" not in y else None,
    )

"""A large, regular text table in one call to pandas, once its first block has shown its columns.

pandas is several times faster than the scan by blocks, but cannot say where a fault is, and pads
short rows in silence. So any doubt gives ``None``, and the scan goes on as if nothing was tried.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpukmeans.files.tables.grid import Bulk, Cells
from gpukmeans.files.tables.numbers import MISSING

_GAPS = sorted({form for gap in MISSING for form in (gap, gap.upper(), gap.title())} | {"NaN"})
_WIDE = 100


class BulkReader(NamedTuple):
    path: Path
    encoding: str
    sep: str
    width: int
    first_line: int
    blanks_are_gaps: bool

    def read(self, numeric: list[int], wordy: list[int], decimal: str) -> Bulk | None:
        import pandas as pd

        texts = sorted(set(range(self.width)) - set(numeric))
        # pandas is twice as slow where types are given by column, so it is told only of those
        # that it would get wrong, such as an ID with leading zeros.
        types = dict.fromkeys(set(texts) - set(wordy), str) or None
        # Gaps by column are slow too in a wide table, whose few texts seldom have any.
        gaps = dict.fromkeys(numeric, _GAPS) if texts and self.width < _WIDE else _GAPS
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
                frame = pd.read_csv(
                    self.path,
                    sep=r"\s+" if self.sep == " " else self.sep,
                    decimal=decimal,
                    encoding=self.encoding,
                    compression=None,
                    header=None,
                    skiprows=self.first_line - 1,
                    skip_blank_lines=not self.blanks_are_gaps,
                    dtype=types if texts else float,
                    keep_default_na=False,
                    na_values=gaps,
                )
        except (ValueError, pd.errors.DtypeWarning):
            return None
        kinds = np.array([dtype.kind for dtype in frame.dtypes])
        if len(kinds) != self.width or set(kinds[numeric]) - {*"if"} or set(kinds[texts]) - {"O"}:
            return None
        if gaps is _GAPS and any(frame[place].hasnans for place in texts):
            return None
        last = frame[self.width - 1]
        may_be_padded = last.isna().any() or (self.width - 1 in texts and (last == "").any())
        if may_be_padded and self._count_separators() != len(frame) * (self.width - 1):
            return None
        values = (frame[numeric] if texts else frame).to_numpy(float).T
        values.flags.writeable = True  # The frame is ours alone, so gaps are filled in place.
        # A row without a number may be a blank row or a comment, which are not rows at all.
        if np.isinf(values).any() or np.isnan(values[:, np.isnan(values[0])]).all(axis=0).any():
            return None
        with ThreadPoolExecutor() as pool:
            cells = pool.map(_as_cells, [frame[place] for place in texts])
            return Bulk(values, dict(zip(texts, cells, strict=True)))

    def _count_separators(self) -> int:
        total = 0
        with self.path.open("rb") as file:
            for _ in range(self.first_line - 1):
                file.readline()
            while data := file.read(1 << 18):
                total += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(self.sep)))
        return total


def _as_cells(series: object) -> Cells:
    cells = pa.array(series).cast(pa.string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

"""A table in any format, as a grid."""

from pathlib import Path

from gpukmeans.files.dataset import Options
from gpukmeans.files.tables.grid import Grid


def open_grid(path: Path, kind: str, options: Options) -> Grid:
    if kind == "parquet":
        from gpukmeans.files.tables.parquet import open_parquet

        return open_parquet(path)
    if kind == "xlsx":
        from gpukmeans.files.tables.workbook import open_workbook

        return open_workbook(path, options)
    from gpukmeans.files.tables.delimited import open_delimited

    return open_delimited(path, options)

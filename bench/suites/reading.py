"""Reading a 100 MB CSV beside ``pandas.read_csv(...).to_numpy()``, each in a fresh process."""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.measure import print_table, ratio_range, run_python
from bench.settings import Settings
from gpukmeans import datasets

_FILE_BYTES = 100_000_000
# Imports are outside the clock, but count towards the peak.
_SCRIPT = """
import sys, time
{imports}
began = time.perf_counter()
X = {call}
print(time.perf_counter() - began)
"""
_OURS = _SCRIPT.format(
    imports="import gpukmeans.files.tables.assembly, gpukmeans.files.tables.delimited, pandas",
    call="gpukmeans.files.read(sys.argv[1]).X",
)


def run(settings: Settings) -> None:
    rng = np.random.default_rng(0)
    values = rng.normal(50, 20, (10_000, 20))
    people = [[f"C{i}", "north", *row[:8].round(2)] for i, row in enumerate(values)]
    coded = [[f"{i:06}", *row[2:]] for i, row in enumerate(people)]
    pixels, digits = datasets.load_mnist(1000)
    gappy = np.where(rng.random(values.shape) < 0.02, "", values.round(3).astype(str))
    commas = np.strings.replace(values.round(2).astype(str), ".", ",")
    numbers = ".select_dtypes('number')"
    cases = [
        ("20 columns of full floats", values.tolist(), ",", ")"),
        ("MNIST's 784 pixels", pixels.tolist(), ",", ")"),
        ("A label and 784 pixels", np.column_stack([digits, pixels]).tolist(), ",", ")"),
        ("2 text and 8 numeric columns", people, ",", f"){numbers}"),
        ("An ID and 8 numeric columns", coded, ",", ")"),
        ("2% of cells empty", gappy.tolist(), ",", ")"),
        ("semicolons, decimal commas", commas.tolist(), ";", ", sep=';', decimal=',')"),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table, sep, ending in cases:
            first = "label" if "label" in name else "c0"
            _write(path, table, first, sep.join, _FILE_BYTES // 10)
            tenth = min(float(run_python(["-c", _OURS, str(path)], {}).output) for _ in range(2))
            _write(path, table, first, sep.join, _FILE_BYTES)
            call = f"pandas.read_csv(sys.argv[1]{ending}.to_numpy()"
            theirs = _SCRIPT.format(imports="import pandas", call=call)
            rows.append({"Table": name, **_compare(path, theirs, settings.n_starts, tenth)})
    print_table("Reading a 100 MB CSV (ratios are ours over pandas')", rows)


def _write(path: Path, table: list[list], first: str, join: Callable, n_bytes: int) -> None:
    body = "".join(f"{join(map(str, row))}\n" for row in table)
    with path.open("w") as file:
        print(join([first, *(f"c{place}" for place in range(1, len(table[0])))]), file=file)
        for _ in range(round(n_bytes / len(body))):
            file.write(body)


def _compare(path: Path, theirs: str, n_runs: int, tenth: float) -> dict[str, object]:
    pairs = [
        [run_python(["-c", script, str(path)], {}) for script in (_OURS, theirs)]
        for _ in range(n_runs + 1)
    ][1:]  # The first pair competes with the disk, which is still writing the file.
    ours, pandas = pairs[-1]
    seconds = statistics.median(float(a.output) for a, _ in pairs)
    row: dict[str, object] = {
        "Seconds": f"{seconds:.2f}",
        "Over 10 MB's": f"{seconds / tenth:.1f}x",
        "Time": ratio_range([float(a.output) / float(b.output) for a, b in pairs]),
        "With imports": ratio_range([a.seconds / b.seconds for a, b in pairs]),
    }
    if ours.peak_bytes and pandas.peak_bytes:
        row["Peak MB"] = f"{ours.peak_bytes / 1e6:.0f}"
        row["Memory"] = f"{ours.peak_bytes / pandas.peak_bytes:.2f}x"
    return row

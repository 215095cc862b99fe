"""A 4 GB float32 file, mapped under a 1 GB cap on allocated memory, beside the same fit in memory.

It needs Linux for the cap, 4 GB in the temporary folder and 9 GB of memory. ``-n`` caps the rows.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.measure import print_table, run_python
from bench.settings import Settings
from gpukmeans import KMeans

_FILE_BYTES, _CAP_BYTES = 4 * 10**9, 10**9
_WIDTHS, _CLUSTERS, _ITERATIONS = (32, 128, 784), 16, 10


def run(settings: Settings) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.npy")
        for width in _WIDTHS:
            n_rows = min(_FILE_BYTES // (4 * width), settings.n_samples or _FILE_BYTES)
            write_blobs(path, n_rows, width)
            rows.append({"Rows": f"{n_rows:,}", "Columns": width, **compare(path, settings.device)})
    print_table(f"Default seeding and up to {_ITERATIONS} iterations, k = {_CLUSTERS}", rows)


def blobs(n_rows: int, width: int, seed: int = 0) -> np.ndarray:
    """Clusters that overlap, so that a fit has work to do in every iteration."""
    centers = np.random.default_rng(0).normal(size=(40, width)) * 4 / width**0.5
    rng = np.random.default_rng(seed + 1)
    rows = rng.standard_normal((n_rows, width), np.float32)
    rows += centers.astype(np.float32)[rng.integers(40, size=n_rows)]
    return rows


def write_blobs(path: Path, n_rows: int, width: int) -> None:
    rows, step = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, width)), 2**24 // width
    for start in range(0, n_rows, step):
        rows[start : start + step] = blobs(min(step, n_rows - start), width, start)
    rows.flush()


def compare(path: Path, device: str) -> dict[str, object]:
    loaded, mapped = (
        json.loads(run_python(["-m", "bench.suites.maps", str(path), how, device], {}).output)
        for how in ("loaded", "mapped")
    )
    return {
        "In memory, s": f"{loaded['seconds']:.2f}",
        "Mapped and capped, s": f"{mapped['seconds']:.2f}",
        "Ratio": f"{mapped['seconds'] / loaded['seconds']:.2f}",
        "Same labels": loaded["labels"] == mapped["labels"],
    }


def _fit(path: str, how: str, device: str) -> None:
    import resource
    import zlib

    if how == "mapped":
        resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES))
    X = np.load(path, mmap_mode="r" if how == "mapped" else None)
    model = KMeans(_CLUSTERS, n_init=1, max_iter=_ITERATIONS, random_state=0, device=device)
    model.fit(X[: 2**23 // X.shape[1]])  # Loads the kernels.
    began = time.perf_counter()
    model.fit(X)
    print(json.dumps({"seconds": time.perf_counter() - began, "labels": zlib.crc32(model.labels_)}))


if __name__ == "__main__":
    _fit(*sys.argv[1:])

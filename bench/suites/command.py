"""The whole of ``gpukmeans cluster`` beside a scikit-learn script, from launch to exit.

Each seeds in its own way, so their iterations differ. Compare the median over several seeds.
"""

import json
import tempfile

from bench.measure import ProcessCost, print_table, ratio_range, run_python
from bench.settings import Settings
from gpukmeans_data import MNIST

_SCIKIT_LEARN_SCRIPT = """
import gzip, json, sys
import numpy as np
from sklearn.cluster import KMeans

path, n, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
with gzip.open(path) as file:
    X = np.frombuffer(file.read(16 + 784 * n), np.uint8, offset=16).reshape(n, 784)
model = KMeans(10, random_state=seed).fit(X.astype(np.float32))
print(json.dumps({"n_iter": model.n_iter_}))
"""


def run(settings: Settings) -> None:
    n = str(settings.n_samples or 60_000)
    ours = ["-m", "gpukmeans_cli", "cluster", "-n", n, "-k", "10", "--device", settings.device]
    theirs = ["-c", _SCIKIT_LEARN_SCRIPT, str(MNIST / "train-images-idx3-ubyte.gz"), n]

    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty, "CUPY_CACHE_DIR": empty}
        rows = [_row("gpukmeans, first run", "0", run_python([*ours, "--json"], caches))]
        ratios = []
        for seed in map(str, range(settings.n_starts)):
            our_cost = run_python([*ours, "--json", "--seed", seed], caches)
            their_cost = run_python([*theirs, seed], {})
            ratios.append(their_cost.seconds / our_cost.seconds)
            rows += [_row("gpukmeans", seed, our_cost), _row("scikit-learn", seed, their_cost)]

    print_table(f"The whole command on {int(n):,} MNIST images, on {settings.device}", rows)
    print(f"\nTimes faster than the script, once compiled: {ratio_range(ratios)}")


def _row(program: str, seed: str, cost: ProcessCost) -> dict[str, object]:
    return {
        "Program": program,
        "Seed": seed,
        "Seconds": f"{cost.seconds:.2f}",
        "Iterations": json.loads(cost.output)["n_iter"],
        "Peak MB": f"{cost.peak_bytes / 1e6:.0f}" if cost.peak_bytes else "not measured",
    }

"""The digit study's whole table, by ``sweep`` and by a loop over scikit-learn's ``KMeans``.

Both draw random starts, go on until the centres stand still, and score each run. scikit-learn gets
float32, converted before the clock starts, and the faster of its two algorithms at each size.
"""

from functools import partial

import numpy as np
import sklearn.cluster

from bench.measure import print_table, timed
from bench.settings import Settings
from gpukmeans import datasets, metrics
from gpukmeans.demos.digits import SETTINGS, SIZES
from gpukmeans.workflows.sweeping import sweep

K = 10
REPEATS = 100


def run(settings: Settings) -> None:
    X, y = datasets.load_mnist(min(settings.n_samples or SIZES[-1], SIZES[-1]))
    ours = partial(sweep, X, y, n_clusters=K, device=settings.device, **SETTINGS)
    ours(repeats=1)
    rows, totals = [], np.zeros(2)
    for n in [*(size for size in SIZES if size < len(X)), len(X)]:
        seconds, result = timed(partial(ours, sizes=n, repeats=REPEATS))
        loops = [
            partial(_loop, X[:n].astype(np.float32), y[:n], each) for each in ("lloyd", "elkan")
        ]
        peer = min(map(timed, loops), key=lambda loop: loop.seconds)
        totals += seconds, peer.seconds
        purities = {
            "Our purity": f"{result.summary()[0]['purity_mean']:.2%}",
            "Its purity": f"{np.mean(peer.result):.2%}",
        }
        rows.append({"n": f"{n:,}", **_times(seconds, peer.seconds), **purities})
    rows.append({"n": "all", **_times(*totals)})
    print_table(f"Seconds for {REPEATS} runs on the first n images of MNIST, k={K}", rows)


def _loop(X: np.ndarray, y: np.ndarray, algorithm: str) -> list[float]:
    model = partial(sklearn.cluster.KMeans, K, n_init=1, algorithm=algorithm, **SETTINGS)
    return [metrics.purity(y, model(random_state=seed).fit(X).labels_) for seed in range(REPEATS)]


def _times(ours: float, peer: float) -> dict[str, str]:
    return {
        "gpukmeans": f"{ours:.2f}",
        "scikit-learn": f"{peer:.2f}",
        "Ratio": f"{peer / ours:.1f}",
    }

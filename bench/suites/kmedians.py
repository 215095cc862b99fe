"""K-medians on MNIST beside a NumPy and SciPy loop, from the same rows until no row moves."""

from functools import partial

from scipy.spatial.distance import cdist

from bench.measure import print_table, timed
from bench.peers import plain_kmedians, random_start
from bench.settings import Settings
from gpukmeans import KMedians, datasets

K = 10
MAX_ITER = 300


def run(settings: Settings) -> None:
    X = datasets.load_mnist(settings.n_samples)[0]
    model = partial(KMedians, K, n_init=1, tol=0, max_iter=MAX_ITER, device=settings.device)
    model(init=X[:K]).fit(X)  # It loads the kernels.
    rows = []
    for seed in range(settings.n_starts):
        start = random_start(X, K, seed)
        ours = timed(partial(model(init=start).fit, X))
        loop = timed(partial(plain_kmedians, X, start, MAX_ITER))
        labels = cdist(X, loop.result.centers, "cityblock").argmin(axis=1)
        rows.append(
            {
                "Start": seed,
                "gpukmeans": f"{ours.seconds:.3f} s",
                "The loop": f"{loop.seconds:.3f} s",
                "Times faster": f"{loop.seconds / ours.seconds:.1f}x",
                "Iterations": f"{ours.result.n_iter_} and {loop.result.n_iter}",
                "Same labels": f"{(labels == ours.result.labels_).sum():,} of {len(X):,}",
            }
        )
    print_table(f"K-medians on {len(X):,} MNIST images, k={K}, on {settings.device}", rows)

"""Spectral clustering beside scikit-learn's, as the rows grow, and on whole sets of images.

scikit-learn gets the same rows, a graph of 10 neighbours, every core, and the quicker of its two
own eigensolvers: ARPACK in the plane, and LOBPCG for wide rows, where ARPACK's factors fill in.
"""

import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sklearn.cluster
from sklearn.datasets import make_blobs, make_moons

from bench.measure import Timed, print_table, ratio_range, timed
from bench.settings import Settings
from gpukmeans import SpectralClustering, datasets, features, files, metrics

RACE_ROWS = 20_000
TUNING_ROWS = 20_000  # The defaults were chosen on this many of MNIST's first training images.

Labelled = tuple[np.ndarray, np.ndarray]
_GRID = 4.5 * np.mgrid[:3, :3].reshape(2, -1).T
_MADE: dict[str, Callable[[int], Labelled]] = {
    "Two moons": partial(make_moons, noise=0.05, random_state=0),
    "9 touching blobs, 2-D": partial(make_blobs, centers=_GRID, random_state=0),
    "10 blobs, 16-D": partial(make_blobs, n_features=16, centers=10, cluster_std=4, random_state=0),
}


def run(settings: Settings) -> None:
    n = settings.n_samples or RACE_ROWS
    pixels, digits = datasets.load_mnist(n)
    cases = {name: make(n) for name, make in _MADE.items()}
    cases["MNIST, gradient features"] = _gradient(pixels, settings), digits
    races = [_race(name, *case, settings) for name, case in cases.items()]
    print_table(f"Beside scikit-learn, on {n:,} rows: medians over the seeds", races)
    growth = [_growth(name, make, n, settings) for name, make in _MADE.items()]
    print_table("Seconds as the rows grow", growth)
    scores = [_score(*each, settings) for each in _image_sets(settings)]
    print_table("Gradient features, then spectral clustering", scores)


def _gradient(pixels: np.ndarray, settings: Settings) -> np.ndarray:
    return features.gradient(pixels.reshape(-1, 28, 28), device=settings.device)


def _ours(X: np.ndarray, y: np.ndarray, seed: int, settings: Settings) -> Timed[np.ndarray]:
    model = SpectralClustering(len(set(y)), random_state=seed, device=settings.device)
    return timed(partial(model.fit_predict, X))


def _theirs(X: np.ndarray, y: np.ndarray, seed: int) -> Timed[np.ndarray]:
    solver = "arpack" if X.shape[1] == 2 else "lobpcg"
    model = sklearn.cluster.SpectralClustering(
        len(set(y)), affinity="nearest_neighbors", eigen_solver=solver, random_state=seed, n_jobs=-1
    )
    with warnings.catch_warnings(action="ignore"):
        return timed(partial(model.fit_predict, X))


def _race(name: str, X: np.ndarray, y: np.ndarray, settings: Settings) -> dict[str, str]:
    _ours(X, y, 0, settings)  # Compilation and imports are not part of a fit.
    seeds = range(settings.n_starts)
    pairs = [(_ours(X, y, seed, settings), _theirs(X, y, seed)) for seed in seeds]
    row = {"Data": name}
    for who, fits in zip(("gpukmeans", "scikit-learn"), zip(*pairs, strict=True), strict=True):
        accuracy = statistics.median(metrics.accuracy(y, fit.result) for fit in fits)
        row[who] = f"{statistics.median(fit.seconds for fit in fits):.2f} s, {accuracy:.2%}"
    return row | {"Faster": ratio_range([theirs.seconds / ours.seconds for ours, theirs in pairs])}


def _growth(
    name: str, make: Callable[[int], Labelled], n: int, settings: Settings
) -> dict[str, str]:
    few, many = (_ours(*make(count), 0, settings).seconds for count in (n, 10 * n))
    times = {f"{n:,}": f"{few:.2f}", f"{10 * n:,}": f"{many:.2f}"}
    return {"Data": name, **times, "Ratio": f"{many / few:.1f}"}


def _image_sets(settings: Settings) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    yield "MNIST", *datasets.load_mnist(settings.n_samples)
    if settings.n_samples is None:
        pixels, digits = datasets.load_mnist()
        yield "MNIST, without the tuning images", pixels[TUNING_ROWS:], digits[TUNING_ROWS:]
        yield "MNIST test set", *datasets.load_mnist(split="test")
    if len(found := sorted(settings.fashion_folder.glob("train-*ubyte*"))) == 2:
        fashion = files.read(found[0], labels=found[1], n_samples=settings.n_samples)
        yield "Fashion-MNIST", fashion.X, np.asarray(fashion.y)


def _score(name: str, pixels: np.ndarray, y: np.ndarray, settings: Settings) -> dict[str, str]:
    described = timed(partial(_gradient, pixels, settings))
    fits = [_ours(described.result, y, seed, settings) for seed in range(settings.n_starts)]
    accuracies = [metrics.accuracy(y, fit.result) for fit in fits]
    return {
        "Images": f"{name} ({len(y):,})",
        "Accuracy": f"{min(accuracies):.2%} to {max(accuracies):.2%}",
        "Features, s": f"{described.seconds:.2f}",
        "Clustering, s": f"{statistics.median(fit.seconds for fit in fits):.2f}",
    }

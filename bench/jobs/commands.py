"""Each command from launch to exit, beside the script that one would write in its place."""

import json
import pickle
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.cluster
from PIL import Image
from sklearn.datasets import load_sample_image

import gpukmeans
from bench.data import for_peers, random_start
from bench.measure import run_python
from bench.quality import cost_of_labels
from bench.race import Problem, Race

_LOAD = """
import json
import numpy as np
X = np.load("X.npy").astype(np.float32, copy=False)
"""
_CLUSTER = """
from sklearn.cluster import KMeans
np.save("out.npy", KMeans({k}, random_state=0).fit_predict(X))
"""
_PREDICT = """
import pickle
np.save("out.npy", pickle.load(open("model.pickle", "rb")).predict(X))
"""
_PROJECT = """
from sklearn.decomposition import PCA
np.save("out.npy", PCA(2).fit_transform(X))
"""
_CHOOSE_K = """
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, silhouette_score
scores = dict(silhouette=[], calinski_harabasz=[])
for k in range(2, {k} + 1):
    labels = KMeans(k, random_state=0).fit_predict(X)
    scores["silhouette"].append(float(silhouette_score(X, labels, sample_size=5000)))
    scores["calinski_harabasz"].append(float(calinski_harabasz_score(X, labels)))
print(json.dumps(scores))
"""
_SWEEP = """
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix
y, purities = np.load("y.npy"), []
for seed in range({repeats}):
    labels = KMeans({k}, init="random", n_init=1, tol=0, random_state=seed).fit_predict(X)
    purities.append(contingency_matrix(y, labels).max(axis=0).sum() / len(y))
print(json.dumps([dict(purity_mean=np.mean(purities))]))
"""
_SEGMENT = """
import cv2
photo = cv2.imread("photo.png")
rows, stop = photo.reshape(-1, 3).astype("float32"), (3, 100, 0.2)
_, labels, centers = cv2.kmeans(rows, {k}, None, stop, 1, cv2.KMEANS_PP_CENTERS)
cv2.imwrite("out.png", centers.astype("uint8")[labels.ravel()].reshape(photo.shape))
"""
_REPEATS = 20


def cluster(problem: Problem) -> Race:
    return _race(
        problem,
        f"cluster X.npy -k {problem.k} --out out.npy",
        _LOAD + _CLUSTER.format(k=problem.k),
        lambda labels: {"cost": cost_of_labels(problem.X, labels)},
    )


def first_run(problem: Problem) -> Race:
    """``cluster`` with no kernel compiled yet."""
    race = cluster(problem)

    def ours() -> Any:
        with tempfile.TemporaryDirectory() as empty:
            return race.ours(NUMBA_CACHE_DIR=empty, CUPY_CACHE_DIR=empty)

    return race._replace(ours=ours, warm_up=race.ours)


def predict(problem: Problem) -> Race:
    X, _, k, device = problem
    options = {"init": random_start(for_peers(X), k), "n_init": 1, "max_iter": 1}
    gpukmeans.KMeans(k, device=device, **options).fit(X).save("model.npz")
    peer = sklearn.cluster.KMeans(k, **options).fit(for_peers(X))
    Path("model.pickle").write_bytes(pickle.dumps(peer))
    return _race(
        problem,
        "predict model.npz X.npy --out out.npy",
        _LOAD + _PREDICT,
        lambda labels: {"cost": cost_of_labels(X, labels)},
    )


def project(problem: Problem) -> Race:
    return _race(
        problem,
        "project X.npy --out out.npy",
        _LOAD + _PROJECT,
        lambda points: {"variance": points.var(axis=0, dtype=np.float64).sum()},
    )


def choose_k(problem: Problem) -> Race:
    return _race(
        problem,
        f"choose-k X.npy --range 2:{problem.k} --json",
        _LOAD + _CHOOSE_K.format(k=problem.k),
        lambda scores: {"best silhouette": scores.max()},
        read=lambda output: np.array(json.loads(output)["silhouette"]),
    )


def sweep(problem: Problem) -> Race:
    np.save("y.npy", problem.y)
    options = f"--sizes {len(problem.X)} --repeats {_REPEATS} --init random --tol 0 --json"
    return _race(
        problem,
        f"sweep X.npy --labels y.npy {options}",
        _LOAD + _SWEEP.format(k=problem.k, repeats=_REPEATS),
        lambda purity: {"purity": purity},
        read=lambda output: np.float64(json.loads(output)[0]["purity_mean"]),
    )


def segment(problem: Problem) -> Race:
    photo = load_sample_image("china.jpg")
    Image.fromarray(photo).save("photo.png")
    return _race(
        problem,
        f"segment photo.png -k {problem.k} --out out.png",
        _SEGMENT.format(k=problem.k),
        lambda painted: {"cost": np.square(painted - photo.astype(np.float64)).sum()},
        read=lambda _: np.asarray(Image.open("out.png").convert("RGB")),
        peer="OpenCV script",
    )


def devices(_: Problem) -> Race:
    return Race(partial(run_python, "-m", "gpukmeans_cli", "devices"), {}, lambda _: {})


def _race(
    problem: Problem,
    command: str,
    script: str,
    quality: Callable[[Any], Mapping[str, float]],
    read: Callable[[str], Any] = lambda _: np.load("out.npy"),
    peer: str = "scikit-learn script",
) -> Race:
    """``read`` fetches a program's answer, given what it printed."""
    if problem.X is not None:
        np.save("X.npy", problem.X)

    def launch(*arguments: str, **environment: str) -> tuple[Any, int | None]:
        output, peak_bytes = run_python(*arguments, **environment)
        return read(output), peak_bytes

    def with_memory(found: tuple[Any, int | None]) -> dict[str, float]:
        answer, peak_bytes = found
        return {**quality(answer), **({"peak MB": peak_bytes // 10**6} if peak_bytes else {})}

    return Race(
        partial(launch, "-m", "gpukmeans_cli", *command.split(), "--device", problem.device),
        {peer: lambda: partial(launch, "-c", script)},
        with_memory,
    )

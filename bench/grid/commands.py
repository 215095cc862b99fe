"""Each command from launch to exit, beside the script that one would write in its place."""

import os
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.cluster
from PIL import Image
from sklearn.datasets import load_sample_image

import gpukmeans
from bench.grid.data import for_peers
from bench.grid.race import Race
from bench.measure import run_python
from bench.peers import PEERS

_LOAD = """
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
for k in range(2, {k} + 1):
    labels = KMeans(k, random_state=0).fit_predict(X)
    print(silhouette_score(X, labels, sample_size={sample}), calinski_harabasz_score(X, labels))
"""
_SWEEP = """
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix
y = np.load("y.npy")
for seed in range({repeats}):
    labels = KMeans({k}, init="random", n_init=1, tol=0, random_state=seed).fit_predict(X)
    print(contingency_matrix(y, labels).max(axis=0).mean())
"""
_SEGMENT = """
import cv2
photo = cv2.imread("photo.png")
rows, stop = photo.reshape(-1, 3).astype("float32"), (3, 100, 0.2)
_, labels, centers = cv2.kmeans(rows, {k}, None, stop, 1, cv2.KMEANS_PP_CENTERS)
cv2.imwrite("out.png", centers.astype("uint8")[labels.ravel()].reshape(photo.shape))
"""
_REPEATS = 20


class _Folder:
    """The files of one race, which last as long as it does."""

    def __init__(self, X: np.ndarray | None = None) -> None:
        self._keeper = tempfile.TemporaryDirectory()
        self.path = Path(self._keeper.name)
        if X is not None:
            np.save(self.path / "X.npy", X)

    def race(self, command: str, script: str = "", peer: str = "scikit-learn") -> Race:
        peers = {f"{peer} script": lambda: partial(self._run, "-c", script)} if script else {}
        ours = partial(self._run, "-m", "gpukmeans_cli", *command.split())
        return Race(ours, peers, note="from launch to exit, with each one's defaults")

    def _run(self, *arguments: str) -> None:
        # The package may have been found by a relative path.
        paths = os.pathsep.join(str(Path(each).resolve()) for each in sys.path)
        run_python(arguments, {"PYTHONPATH": paths}, self.path)


def cluster(X: Any, k: int, device: str) -> Race:
    command = f"cluster X.npy -k {k} --out out.npy --device {device}"
    return _Folder(X).race(command, _LOAD + _CLUSTER.format(k=k))


def predict(X: Any, k: int, device: str) -> Race:
    folder = _Folder(X)
    gpukmeans.KMeans(k, max_iter=1, random_state=0, device=device).fit(X).save(
        folder.path / "model.npz"
    )
    peer = sklearn.cluster.KMeans(k, init="random", n_init=1, max_iter=1).fit(for_peers(X))
    (folder.path / "model.pickle").write_bytes(pickle.dumps(peer))
    return folder.race(f"predict model.npz X.npy --out out.npy --device {device}", _LOAD + _PREDICT)


def project(X: Any, _: int, device: str) -> Race:
    return _Folder(X).race(f"project X.npy --out out.npy --device {device}", _LOAD + _PROJECT)


def choose_k(X: Any, k: int, device: str) -> Race:
    script = _LOAD + _CHOOSE_K.format(k=k, sample=gpukmeans.workflows.choosing.SAMPLE_SIZE)
    return _Folder(X).race(f"choose-k X.npy --range 2:{k} --device {device}", script)


def sweep(X: Any, k: int, device: str) -> Race:
    folder = _Folder(X)
    np.save(folder.path / "y.npy", np.arange(len(X)) % k)
    options = f"--sizes {len(X)} --repeats {_REPEATS} --init random --tol 0 --device {device}"
    script = _LOAD + _SWEEP.format(k=k, repeats=_REPEATS)
    return folder.race(f"sweep X.npy --labels y.npy {options}", script)


def segment(_: None, k: int, device: str) -> Race:
    folder = _Folder()
    Image.fromarray(load_sample_image("china.jpg")).save(folder.path / "photo.png")
    script = _SEGMENT.format(k=k) if "OpenCV" in PEERS else ""
    command = f"segment photo.png -k {k} --out out.png --device {device}"
    return folder.race(command, script, "OpenCV")


def bench(X: Any, k: int, device: str) -> Race:
    return _Folder(X).race(f"bench X.npy -k {k} --sizes {len(X)} --device {device}")


def demo(_: None, __: int, device: str) -> Race:
    return _Folder().race(f"demo groups --out demo --device {device}")


def devices(*_: object) -> Race:
    return _Folder().race("devices")

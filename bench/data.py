"""The rows of each case, made from its description."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.sparse import csr_array, issparse
from sklearn.datasets import load_sample_image, load_sample_images, make_moons
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.feature_extraction.text import TfidfTransformer

import gpukmeans

_MODELS = {
    "xlmr": ("FacebookAI/xlm-roberta-base", "roberta"),
    "mbert": ("google-bert/bert-base-multilingual-cased", "bert"),
}


class Data(NamedTuple):
    source: str
    n: int
    d: int
    dtype: str = "float32"
    order: str = "C"
    path: Path | None = None
    """Fashion-MNIST's folder, or a standard set's file."""

    def __str__(self) -> str:
        layout = " column-major" if self.order == "F" else ""
        return f"{self.source} {self.n}x{self.d} {self.dtype}{layout}"

    def make(self, k: int) -> tuple[Any, np.ndarray | None]:
        """The rows, and their true classes where they have any."""
        X, y = self._from_source(k)
        if issparse(X):
            return X.astype(self.dtype), y
        if X.dtype == np.uint8 and self.dtype != "uint8":
            X = X / np.array(255, self.dtype)
        elif X.dtype != np.uint8 and self.dtype == "uint8":
            X = (X - X.min()) * (255 / np.ptp(X))
        return np.asarray(X, self.dtype, order=self.order), y

    def _from_source(self, k: int) -> tuple[Any, np.ndarray | None]:
        n, d, rng = self.n, self.d, np.random.default_rng(0)

        def noise() -> np.ndarray:
            return rng.standard_normal((n, d), "f8" if self.dtype == "float64" else "f4")

        match self.source:
            case "mnist":
                return gpukmeans.datasets.load_mnist(n)
            case "mnist-last":
                return tuple(each[-n:] for each in gpukmeans.datasets.load_mnist())
            case "mnist-test":
                return gpukmeans.datasets.load_mnist(n, split="test")
            case "fashion":
                images, labels = (min(self.path.glob(f"train-{s}*")) for s in ("images", "labels"))
                fashion = gpukmeans.read(images, labels=labels, n_samples=n)
                return fashion.X, np.asarray(fashion.y)
            case "noise":
                return noise(), None
            case "blobs":  # Neighbouring blobs touch, whatever d and k are.
                return _blobs(noise(), k, max(0.5, 2 * k ** (1 / d) / d**0.5), rng)
            case "overlapping":  # The pruning bounds have little to skip.
                return _blobs(noise(), 40, 4 / d**0.5, rng)
            case "embeddings":
                return _embeddings(noise(), 3 * k, rng), None
            case "tfidf":
                return _documents(n, d, rng), None
            case "moons":
                return make_moons(n, noise=0.05, random_state=0)
            case "photograph":
                return _photograph(n), None
            case "patches":
                return _patches(n, d), None
            case "xlmr" | "mbert":
                return _token_table(*_MODELS[self.source], n), None
            case _:
                with np.load(self.path) as arrays:
                    return arrays["X"], arrays.get("y")


def for_peers(X: Any) -> Any:
    """Peers have no narrow types. They get float32, converted before the clock starts."""
    return X if X.dtype == np.float64 else X.astype(np.float32, copy=False)


def first_rows(X: Any, n: int) -> Any:
    return X[:n] if issparse(X) else X[:n].copy(order="K")


def random_start(X: Any, k: int, seed: int = 0) -> np.ndarray:
    rows = X[np.random.default_rng(seed).choice(X.shape[0], k, replace=False)]
    return np.ascontiguousarray(rows.toarray() if issparse(rows) else rows)


def _blobs(
    X: np.ndarray, n_blobs: int, spread: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    centers = spread * rng.standard_normal((n_blobs, X.shape[1]), "f4")
    y = rng.integers(n_blobs, size=len(X))
    X += centers[y]
    return X, y


def _embeddings(X: np.ndarray, n_topics: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping topics of uneven size, a decaying spectrum, and length 1."""
    n, d = X.shape
    topics = (n_topics * rng.random(n) ** 2).astype(int)
    X += rng.standard_normal((n_topics, d), "f4")[topics]
    X /= np.arange(1, d + 1) ** 0.5
    X = X @ np.linalg.qr(rng.standard_normal((d, d), "f4"))[0]
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _documents(n_rows: int, n_words: int, rng: np.random.Generator) -> csr_array:
    """TF-IDF of about 100 words a row, by Zipf's law. Each topic ranks the words its own way."""
    n_topics, topical_share = 30, 0.3
    owners = np.arange(n_rows).repeat(rng.lognormal(4.6, 0.6, n_rows).astype(int) + 1)
    ranks = (10 * (1 + n_words / 10) ** rng.random(len(owners)) - 10).astype(int)
    shifts = rng.choice(rng.integers(n_words, size=n_topics), n_rows)[owners]
    ranks += shifts * (rng.random(len(owners)) < topical_share)
    words = rng.permutation(n_words)[ranks % n_words]
    cells = owners.astype(np.int32), words.astype(np.int32)  # scikit-learn takes no other type.
    counts = csr_array((np.ones(len(words)), cells), (n_rows, n_words))
    return csr_array(TfidfTransformer().fit_transform(counts))


def _photograph(n_pixels: int) -> np.ndarray:
    """One of scikit-learn's samples, enlarged. Its shape is (height, width, 3)."""
    image = Image.fromarray(load_sample_image("china.jpg"))
    scale = (n_pixels / image.width / image.height) ** 0.5
    size = round(image.width * scale), round(image.height * scale)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS))


def _patches(n: int, d: int) -> np.ndarray:
    """Square colour patches, drawn without replacement from scikit-learn's two photographs."""
    side = round((d / 3) ** 0.5)
    patches = [extract_patches_2d(image, (side, side)) for image in load_sample_images().images]
    return random_start(np.concatenate(patches).reshape(-1, d), n)


def _token_table(repository: str, architecture: str, n: int) -> np.ndarray:
    """A language model's embedding of each token. The model is downloaded once, about 1 GB."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(repository, "model.safetensors"), "numpy") as tensors:
        return tensors.get_slice(f"{architecture}.embeddings.word_embeddings.weight")[:n]

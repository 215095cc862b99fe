"""The rows of each case, made from its description."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from bench.settings import Settings, find_fashion
from bench.suites.sparse import documents
from gpukmeans import datasets, files


class Data(NamedTuple):
    source: str
    """mnist, fashion, blobs, embeddings, noise or tfidf."""
    n: int
    d: int
    dtype: str = "float32"
    order: str = "C"

    def __str__(self) -> str:
        layout = " column-major" if self.order == "F" else ""
        return f"{self.source} {self.n}x{self.d} {self.dtype}{layout}"

    def make(self, k: int, settings: Settings) -> Any:
        if self.source == "tfidf":
            return documents(self.n, self.d).astype(self.dtype)
        if self.source == "mnist":
            X = datasets.load_mnist(self.n)[0]
        elif self.source == "fashion":
            X = files.read(find_fashion(settings.fashion_folder), n_samples=self.n).X
        else:
            X = self._generated(k)
        if X.dtype == np.uint8 and self.dtype != "uint8":
            X = X / np.array(255, self.dtype)
        elif X.dtype != np.uint8 and self.dtype == "uint8":
            X = (X - X.min()) * (255 / np.ptp(X))
        return np.asarray(X, self.dtype, order=self.order)

    def _generated(self, k: int) -> np.ndarray:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((self.n, self.d), "float64" if self.dtype == "float64" else "f4")
        if self.source == "blobs":
            # Spread so that neighbouring blobs touch, whatever d and k are.
            spread = max(0.5, 2 * k ** (1 / self.d) / self.d**0.5)
            X += (spread * rng.standard_normal((k, self.d), "f4"))[rng.integers(k, size=self.n)]
        elif self.source == "embeddings":
            # Overlapping topics of uneven size, a decaying spectrum, and length 1.
            topics = (3 * k * rng.random(self.n) ** 2).astype(int)
            X += rng.standard_normal((3 * k, self.d), "f4")[topics]
            X /= np.arange(1, self.d + 1) ** 0.5
            X = X @ np.linalg.qr(rng.standard_normal((self.d, self.d), "f4"))[0]
            X /= np.linalg.norm(X, axis=1, keepdims=True)
        return X


def for_peers(X: Any) -> Any:
    """Peers have no narrow types. They get float32, converted before the clock starts."""
    return X if X.dtype == np.float64 else X.astype(np.float32, copy=False)


def first_rows(X: Any, n: int) -> Any:
    return X[:n] if issparse(X) else X[:n].copy(order="K")

"""Data to cluster: the bundled MNIST, or a user's file."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from gpukmeans.errors import InputError, InputTypeError
from gpukmeans.files import read_idx, read_labels, read_rows
from gpukmeans.files.sniff import StrPath
from gpukmeans_data import MNIST

BUNDLED = {"mnist": "train", "mnist-test": "test"}
"""The names that ``load`` takes in place of a path, each with its split of MNIST."""


class _Split(NamedTuple):
    prefix: str
    n_images: int


_SPLITS = {"train": _Split("train", 60_000), "test": _Split("t10k", 10_000)}


class Dataset(NamedTuple):
    X: np.ndarray
    y: np.ndarray | None
    """The true class of each row, where known."""


def load_mnist(n_samples: int | None = None, split: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """The first ``n_samples`` images of MNIST, as uint8 rows of 784 pixels, and their digits.

    ``split`` is ``"train"`` (60,000 images) or ``"test"`` (10,000). Nothing is downloaded.
    MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0.
    """
    if split not in _SPLITS:
        raise InputError(f"MNIST has no split {split!r}. Choose 'train' or 'test'.")
    prefix, n_images = _SPLITS[split]
    n_rows = _rows_to_take(n_samples, n_images, f"MNIST's {split} split")
    images = read_idx(MNIST / f"{prefix}-images-idx3-ubyte.gz", n_rows)
    digits = read_idx(MNIST / f"{prefix}-labels-idx1-ubyte.gz", n_rows)
    # Signed and wide, so that arithmetic on the digits does not wrap around.
    return images.reshape(n_rows, -1), digits.astype(np.int64)


def load(source: StrPath, n_samples: int | None = None, labels: StrPath | None = None) -> Dataset:
    """The first ``n_samples`` rows of a file or a ``BUNDLED`` name. ``labels`` is a file too."""
    y: np.ndarray | None = None
    if isinstance(source, str) and source in BUNDLED:
        X, y = load_mnist(n_samples, BUNDLED[source])
        n_available = _SPLITS[BUNDLED[source]].n_images
    else:
        X = read_rows(source)
        n_available = len(X)
        X = X[: _rows_to_take(n_samples, n_available, source)]

    if labels is not None:
        y = read_labels(labels)
        if len(y) not in (n_available, len(X)):
            raise InputError(
                f"{labels} has {len(y):,} labels, but {source} has {n_available:,} rows. "
                "Give one label for each row."
            )
        y = y[: len(X)]
    return Dataset(X, y)


def _rows_to_take(n_samples: int | None, n_available: int, source: StrPath) -> int:
    if n_samples is None:
        return n_available
    if isinstance(n_samples, bool) or not isinstance(n_samples, Integral):
        raise InputTypeError(f"n_samples is {n_samples!r}. Give a whole number, or None for all.")
    if not 1 <= n_samples <= n_available:
        raise InputError(
            f"Cannot take {n_samples:,} rows from {source}, which has {n_available:,}. "
            f"Ask for 1 to {n_available:,} samples."
        )
    return int(n_samples)

"""The bundled MNIST."""

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files import read

_SPLITS = {"train": "mnist", "test": "mnist-test"}


def load_mnist(n_samples: int | None = None, split: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """The first ``n_samples`` images of MNIST, as uint8 rows of 784 pixels, and their digits.

    ``split`` is ``"train"`` (60,000 images) or ``"test"`` (10,000). Nothing is downloaded.
    MNIST is by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, under CC BY-SA 3.0.
    """
    if split not in _SPLITS:
        raise InputError(f"MNIST has no split {split!r}. Choose 'train' or 'test'.")
    data = read(_SPLITS[split], n_samples=n_samples)
    return data.X, np.asarray(data.y)

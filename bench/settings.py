"""What every suite is told, and the data that they share."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpukmeans import datasets, files

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Settings:
    n_starts: int
    n_samples: int | None
    device: str
    fashion_folder: Path

    def image_sets(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each set's name and its uint8 rows."""
        yield "MNIST", datasets.load_mnist(self.n_samples)[0]
        if found := sorted(self.fashion_folder.glob("train-images*ubyte*")):
            yield "Fashion-MNIST", files.read(found[0], n_samples=self.n_samples).X
        else:
            note = f"No Fashion-MNIST in {self.fashion_folder}. Give its folder with --fashion."
            print(note, file=sys.stderr)

"""What every suite is told, and the data that they share."""

import argparse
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
    sets_folder: Path | None = None

    def image_sets(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each set's name and its uint8 rows."""
        yield "MNIST", datasets.load_mnist(self.n_samples)[0]
        if found := find_fashion(self.fashion_folder):
            yield "Fashion-MNIST", files.read(found, n_samples=self.n_samples).X
        else:
            note = f"No Fashion-MNIST in {self.fashion_folder}. Give its folder with --fashion."
            print(note, file=sys.stderr)


def find_fashion(folder: Path) -> Path | None:
    return min(folder.glob("train-images*ubyte*"), default=None)


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--samples", type=int, help="use only the first rows of each set")
    parser.add_argument("--device", default="cpu", help="where gpukmeans runs (default: cpu)")
    parser.add_argument(
        "--fashion",
        type=existing_folder,
        default=DEBIAN_FASHION_MNIST,
        metavar="FOLDER",
        help="Fashion-MNIST's IDX files (default: where Debian's dataset-fashion-mnist puts them)",
    )


def existing_folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)

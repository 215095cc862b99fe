"""The data that ships with gpukmeans. Load it through ``gpukmeans.datasets``."""

from pathlib import Path

MNIST = Path(__file__).parent / "mnist"

"""Exact, repeatable and fast clustering on NVIDIA GPUs and on CPUs."""

from gpukmeans import datasets, devices, metrics, progress
from gpukmeans.errors import (
    ClusteringWarning,
    DeviceError,
    DeviceWarning,
    GpuKMeansError,
    InputError,
)
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.lda import LDA
from gpukmeans.estimators.pca import PCA

__all__ = [
    "LDA",
    "PCA",
    "ClusteringWarning",
    "DeviceError",
    "DeviceWarning",
    "GpuKMeansError",
    "InputError",
    "KMeans",
    "KMedians",
    "datasets",
    "devices",
    "metrics",
    "progress",
]

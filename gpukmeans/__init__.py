"""Exact, repeatable and fast clustering on NVIDIA GPUs and on CPUs."""

from gpukmeans import datasets, devices, features, metrics, progress
from gpukmeans.errors import (
    ClusteringWarning,
    DeviceError,
    DeviceWarning,
    GpuKMeansError,
    InputError,
)
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.lda import LDA
from gpukmeans.estimators.minibatch import MiniBatchKMeans
from gpukmeans.estimators.pca import PCA
from gpukmeans.estimators.saving import load_model
from gpukmeans.estimators.spectral import SpectralClustering
from gpukmeans.files import read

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
    "MiniBatchKMeans",
    "SpectralClustering",
    "datasets",
    "devices",
    "features",
    "load_model",
    "metrics",
    "progress",
    "read",
]

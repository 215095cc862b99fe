"""Exact, repeatable and fast clustering on NVIDIA GPUs and on CPUs."""

from gpukmeans import datasets, devices, features, metrics, plots, progress
from gpukmeans.errors import (
    ClusteringWarning,
    DeviceError,
    DeviceWarning,
    GpuKMeansError,
    InputError,
)
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.lda import LDA, LinearDiscriminantAnalysis
from gpukmeans.estimators.loading import load_model
from gpukmeans.estimators.many import fit_many
from gpukmeans.estimators.minibatch import MiniBatchKMeans
from gpukmeans.estimators.pca import PCA
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.estimators.seeding import kmeans_plusplus
from gpukmeans.estimators.spectral import SpectralClustering
from gpukmeans.files import read
from gpukmeans.segmentation import segment
from gpukmeans.workflows.choosing import choose_k
from gpukmeans.workflows.comparing import compare_devices
from gpukmeans.workflows.profiles import profile
from gpukmeans.workflows.sweeping import sweep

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
    "LinearDiscriminantAnalysis",
    "MiniBatchKMeans",
    "Preparation",
    "Prepared",
    "SpectralClustering",
    "choose_k",
    "compare_devices",
    "datasets",
    "devices",
    "features",
    "fit_many",
    "kmeans_plusplus",
    "load_model",
    "metrics",
    "plots",
    "profile",
    "progress",
    "read",
    "segment",
    "sweep",
]

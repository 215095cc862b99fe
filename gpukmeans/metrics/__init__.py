"""Scores of a clustering."""

from gpukmeans.metrics.agreement import accuracy, ari, nmi, purity, scores
from gpukmeans.metrics.separation import (
    calinski_harabasz,
    silhouette,
    silhouette_samples,
    silhouettes,
)
from gpukmeans.metrics.table import Contingency, Majority, contingency

__all__ = [
    "Contingency",
    "Majority",
    "accuracy",
    "ari",
    "calinski_harabasz",
    "contingency",
    "nmi",
    "purity",
    "scores",
    "silhouette",
    "silhouette_samples",
    "silhouettes",
]

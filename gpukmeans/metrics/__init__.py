"""Scores of a clustering."""

from gpukmeans.metrics.agreement import (
    accuracy,
    adjusted_rand_score,
    ari,
    nmi,
    normalized_mutual_info_score,
    purity,
    scores,
)
from gpukmeans.metrics.separation import (
    calinski_harabasz,
    silhouette,
    silhouette_samples,
    silhouettes,
)
from gpukmeans.metrics.table import Contingency, Majority, contingency

# scikit-learn's names.
calinski_harabasz_score, silhouette_score = calinski_harabasz, silhouette

__all__ = [
    "Contingency",
    "Majority",
    "accuracy",
    "adjusted_rand_score",
    "ari",
    "calinski_harabasz",
    "calinski_harabasz_score",
    "contingency",
    "nmi",
    "normalized_mutual_info_score",
    "purity",
    "scores",
    "silhouette",
    "silhouette_samples",
    "silhouette_score",
    "silhouettes",
]

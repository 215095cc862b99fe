"""Scores of a clustering."""

from gpukmeans.metrics.agreement import accuracy, ari, nmi, purity, scores
from gpukmeans.metrics.table import Contingency, Majority, contingency

__all__ = ["Contingency", "Majority", "accuracy", "ari", "contingency", "nmi", "purity", "scores"]

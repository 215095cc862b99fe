"""Descriptions of images in which Euclidean distance means more than it does in pixels."""

from gpukmeans.features.histograms import gradient

__all__ = ["gradient"]

"""Reduce an image to k grey levels or colours."""

from gpukmeans.segmentation.fitting import METHODS, Segmentation, segment
from gpukmeans.segmentation.writing import (
    check_image_name,
    check_label_map_name,
    image_writer,
    label_map_writer,
    palette_writer,
)

__all__ = [
    "METHODS",
    "Segmentation",
    "check_image_name",
    "check_label_map_name",
    "image_writer",
    "label_map_writer",
    "palette_writer",
    "segment",
]

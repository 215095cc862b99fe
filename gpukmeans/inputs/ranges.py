"""Refusing values whose distances float64 cannot hold."""

import math
import sys

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.core.metric import unit_length
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError, Parameter

_SMALLEST_SCALE = 1e-150


def check_finite(points: Points, weights: np.ndarray | None = None) -> None:
    """Every cell is finite, and small enough for the total cost to be."""
    largest = points.extent.largest
    if not math.isfinite(largest):
        row, column, value = points.first_nonfinite()
        raise InputError(
            Parameter("X"),
            f" has {'NaN' if math.isnan(value) else 'infinity'} at row {row}, column {column}"
            " (counting from 0). Fill that cell or drop its row.",
        )
    heaviest = 1.0 if weights is None else max(float(weights.max()), 1.0)
    if max(largest, 1.0) > (limit := _largest_allowed(points, heaviest)):
        raise InputError(
            Parameter("X"),
            f" holds a value of {largest:.3g}, and its squared distances would overflow from "
            f"{limit:.3g}. Scale the data{'' if heaviest == 1 else ' or the weights'} down.",
        )


def check_fittable(points: Points, weights: np.ndarray | None) -> None:
    """The cells are finite, and not so small that their squares vanish."""
    check_finite(points, weights)
    if 0 < (largest := points.extent.largest) < _SMALLEST_SCALE:
        raise InputError(
            "The largest value in ",
            Parameter("X"),
            f" is {largest:.3g}, so its squared distances would underflow. Scale the data up.",
        )
    heaviest = 1.0 if weights is None else float(weights.max())
    if math.sqrt(heaviest) * min(largest or 1, 1) < _SMALLEST_SCALE:
        raise InputError(
            f"The largest weight is {heaviest:.3g}, so the weighted costs would underflow. "
            "Scale the weights up."
        )
    if not points.holds_weight():
        raise InputError(
            "Every row of ",
            Parameter("X"),
            " is all zeros, and has no direction. Use another metric.",
        )


def check_pairwise(table: Array, asked_by: Parameter) -> None:
    """The table has a number of 0 or more for each pair of rows."""
    if table.shape[0] != table.shape[1]:
        raise InputError(
            asked_by,
            f" needs a square table, with a cell for each pair of rows, not one of {table.shape}.",
        )
    if (least := float(table.min())) < 0:
        raise InputError(
            f"Negative values in data, such as {least:.3g}, cannot be used with ",
            asked_by,
            ". Raise them to 0.",
        )


def usable_centers(centers: np.ndarray, points: Points, name: str) -> np.ndarray:
    """A caller's centres, at length 1 if the metric needs that."""
    largest = float(np.maximum(centers.max(), -centers.min()))
    if not largest <= _largest_allowed(points, 1.0):
        raise InputError(
            Parameter(name), f" holds {largest:.3g}. Give finite centres on the data's scale."
        )
    if not points.metric.unit_rows:
        return centers
    squares = np.einsum("ij,ij->i", centers, centers)
    if not squares.all():
        raise InputError(
            Parameter(name), " has a centre of zeros, which has no direction. Give it one."
        )
    # Scaling a fitted centre once more could change its last digits.
    return centers if (abs(squares - 1) < 1e-12).all() else unit_length(centers, centers)


def _largest_allowed(points: Points, heaviest: float) -> float:
    n_rows, n_columns = points.shape
    # A difference is up to twice a value, and exact sums need a few digits of headroom.
    return math.sqrt(sys.float_info.max / 64 / n_rows / n_columns / heaviest)

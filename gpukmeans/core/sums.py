"""Sums with no rounding error, so that neither their order nor their history can matter.

Each value is split into pieces that lie on a few fixed grids, coarse to fine. A grid is so coarse
that float64 holds the sum of all ``n`` pieces on it exactly. One grid's total is called a limb.

After Demmel and Nguyen, "Fast reproducible floating-point summation" (2013), but with as many
limbs as the data's smallest digit needs.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, is_bfloat16, namespace

_DOUBLE_DIGITS = 53


@dataclass(slots=True)
class Extent:
    """Limits on the sizes of some values, and on their number of significant binary digits."""

    largest: float
    """NaN or infinity if any value is."""
    smallest: float
    """The smallest size that is not zero, or infinity if there is none."""
    digits: int = _DOUBLE_DIGITS

    @classmethod
    def of(cls, values: Array) -> "Extent":
        xp = namespace(values)
        sizes = xp.abs(values.astype(np.float64))
        smallest = xp.where(sizes > 0, sizes, np.inf).min()
        return cls.of_dtype(values.dtype, float(sizes.max()), float(smallest))

    @classmethod
    def of_dtype(cls, dtype: np.dtype, largest: float, smallest: float) -> "Extent":
        if is_bfloat16(dtype):
            return cls(largest, smallest, digits=8)
        digits = np.finfo(dtype).nmant + 1 if dtype.kind == "f" else int(largest).bit_length()
        return cls(largest, smallest, min(digits, _DOUBLE_DIGITS))

    def __or__(self, other: "Extent") -> "Extent":
        """The extent of both sets of values together."""
        return Extent(
            float(np.maximum(self.largest, other.largest)),  # Unlike max, it keeps a NaN.
            min(self.smallest, other.smallest),
            max(self.digits, other.digits),
        )

    def __mul__(self, other: "Extent") -> "Extent":
        """The extent of the float64 products of one value from each set."""
        return Extent(
            self.largest * other.largest,
            max(self.smallest * other.smallest, math.ulp(0.0)),
            min(self.digits + other.digits, _DOUBLE_DIGITS),
        )


BYTES = Extent(255.0, 1.0, digits=8)
ONES = Extent(1.0, 1.0, digits=0)


def grid_for(extent: Extent, n_values: int) -> np.ndarray:
    """A rounder for each limb: adding it to a value and taking it off rounds to the limb's grid."""
    if extent.largest == 0:
        return np.zeros(1)
    top = math.frexp(extent.largest)[1]
    bottom = max(math.frexp(extent.smallest)[1] - extent.digits, -1074)
    width = _DOUBLE_DIGITS - 1 - n_values.bit_length()
    spacings = range(top - width, bottom, -width)
    # What is left for the last limb is on its grid already.
    return np.array([math.ldexp(1.5, spacing + _DOUBLE_DIGITS - 1) for spacing in spacings] + [0.0])


class Grids(NamedTuple):
    sums: np.ndarray
    weights: np.ndarray


@dataclass(slots=True)
class Sizes:
    """The extents of what goes into a tally."""

    cells: Extent
    weights: Extent
    scales: Extent | None = None
    """Of the factors that bring rows to length 1, if there are any."""
    has_blank_rows: bool = False

    def __or__(self, other: "Sizes") -> "Sizes":
        return Sizes(
            self.cells | other.cells,
            self.weights | other.weights,
            self.scales and other.scales and self.scales | other.scales,
            self.has_blank_rows or other.has_blank_rows,
        )

    def grids(self, n_rows: int) -> Grids:
        cells = self.cells
        if self.scales is not None:
            cells = Extent(2.0, (cells * self.scales).smallest)  # None is much above 1.
        return Grids(grid_for(cells * self.weights, n_rows), grid_for(self.weights, n_rows))


def split(values: Array, grid: np.ndarray) -> Iterator[Array]:
    """The pieces of float64 ``values``, one array for each limb."""
    for rounder in grid[:-1].tolist():
        piece = (values + rounder) - rounder
        yield piece
        values = values - piece
    yield values


def join(limbs: Array) -> Array:
    """Round limbs, along the first axis, to one float64 each."""
    total = limbs[0]
    for limb in range(1, len(limbs)):
        total = total + limbs[limb]
    return total


def round_limbs(limbs: Iterable[np.ndarray]) -> np.ndarray:
    """The correctly rounded totals of host limbs of shape (limbs, k), on whatever grids."""
    return np.array([math.fsum(pieces) for pieces in np.concatenate(list(limbs)).T.tolist()])


@dataclass(frozen=True)
class Tally:
    """Each cluster's weighted sum of rows and total weight. Tallies on the same grids add."""

    sums: Array
    """Shape (limbs, k, d)."""
    weights: Array
    """Shape (limbs, k)."""

    @classmethod
    def empty(cls, xp: Namespace, grids: Grids, k: int, n_columns: int) -> "Tally":
        sums = xp.zeros((grids.sums.shape[-1], k, n_columns))
        return cls(sums, xp.zeros((len(grids.weights), k)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, self.weights + other.weights)

    def means(self) -> tuple[Array, Array]:
        """Each cluster's mean, or zeros, and whether it holds any weight."""
        weights = join(self.weights)
        occupied = weights > 0
        divisors = namespace(weights).where(occupied, weights, 1.0)[..., None]
        # Dividing before joining makes the mean of equal rows that very row.
        return join(self.sums / divisors), occupied

"""The metrics, each declared once: a reference distance, and the distance and cost made of it.

The reference distance from a row to a centre is the sum of ``terms(x - c)``, added in column order,
in float64, with no fused multiply-add. It alone decides which centre is nearest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from gpukmeans.core.arrays import Array, namespace, pairwise_row_sums


def squares(differences: Array) -> Array:
    return differences * differences


def magnitudes(differences: Array) -> Array:
    return abs(differences)


class Conversion(IntEnum):
    """What turns a reference distance into a distance or a cost. Kernels take the number."""

    NONE = 0
    HALF = 1
    ROOT = 2

    def __call__(self, reference: Array) -> Array:
        if self is Conversion.ROOT:
            return namespace(reference).sqrt(reference)
        return reference / 2 if self is Conversion.HALF else reference


@dataclass(frozen=True)
class Metric:
    terms: Callable[[Array], Array]
    """Each column's part in the reference distance. It is 0 at 0, and never negative."""
    distance: Conversion
    cost: Conversion
    unit_rows: bool = False
    """Rows and centres are scaled to length 1, where half the squared distance is 1 - cosine."""

    @property
    def is_l2(self) -> bool:
        """Whether the terms are squares, so that a matrix product can give the distances."""
        return self.terms is squares

    @property
    def has_kernels(self) -> bool:
        """Tuned kernels know L2 and L1. Any other terms run in array code, on every device."""
        return self.terms in (squares, magnitudes)

    @property
    def resolution(self) -> float:
        """The reference distance up to which a row counts as lying on its centre."""
        # Scaling to length 1 rounds, so parallel rows can come out a few last digits apart.
        return 1e-26 if self.unit_rows else 0.0

    def between_pairs(self, rows: Array, centers: Array) -> Array:
        """The reference distance from ``rows[i]`` to ``centers[i]``."""
        terms = self.terms(rows - centers)
        total = terms[:, 0].copy()
        for column in range(1, terms.shape[1]):
            total += terms[:, column]
        return total

    def between_all(self, rows: Array, centers: Array) -> Array:
        """The reference distance from each row to each centre."""
        total = namespace(rows).zeros((len(rows), len(centers)))
        for column in range(rows.shape[1]):
            total += self.terms(rows[:, column, None] - centers[:, column])
        return total


SQUARED_EUCLIDEAN = Metric(squares, distance=Conversion.ROOT, cost=Conversion.NONE)
EUCLIDEAN = Metric(squares, distance=Conversion.ROOT, cost=Conversion.ROOT)
MANHATTAN = Metric(magnitudes, distance=Conversion.NONE, cost=Conversion.NONE)
COSINE = Metric(squares, distance=Conversion.HALF, cost=Conversion.HALF, unit_rows=True)


def unit_length(centers: Array, otherwise: Array) -> Array:
    """Scale each centre to length 1. One with no direction is replaced from ``otherwise``."""
    xp = namespace(centers)
    lengths = xp.sqrt(pairwise_row_sums(centers * centers))[:, None]
    return xp.where(lengths > 0, centers / xp.where(lengths > 0, lengths, 1.0), otherwise)

"""The reference distance, and the costs and distances that derive from it.

The reference distance from a row to a centre is the sum of ``|x - c| ** power``, added in column
order, in float64, with no fused multiply-add. It alone decides which centre is nearest.
"""

from dataclasses import dataclass

from gpukmeans.core.arrays import Array, namespace, pairwise_row_sums


@dataclass(frozen=True)
class Metric:
    power: int
    unit_rows: bool = False
    """Rows and centres are scaled to length 1, where half the squared distance is 1 - cosine."""
    squared_cost: bool = False

    def distance(self, reference: Array) -> Array:
        if self.unit_rows:
            return reference / 2
        return namespace(reference).sqrt(reference) if self.power == 2 else reference

    def cost(self, reference: Array) -> Array:
        return reference if self.squared_cost else self.distance(reference)

    @property
    def resolution(self) -> float:
        """The reference distance up to which a row counts as lying on its centre."""
        # Scaling to length 1 rounds, so parallel rows can come out a few last digits apart.
        return 1e-26 if self.unit_rows else 0.0

    def between_pairs(self, rows: Array, centers: Array) -> Array:
        """The reference distance from ``rows[i]`` to ``centers[i]``."""
        terms = self._terms(rows - centers)
        total = terms[:, 0].copy()
        for column in range(1, terms.shape[1]):
            total += terms[:, column]
        return total

    def between_all(self, rows: Array, centers: Array) -> Array:
        """The reference distance from each row to each centre."""
        total = namespace(rows).zeros((len(rows), len(centers)))
        for column in range(rows.shape[1]):
            total += self._terms(rows[:, column, None] - centers[:, column])
        return total

    def _terms(self, differences: Array) -> Array:
        return differences * differences if self.power == 2 else abs(differences)


SQUARED_EUCLIDEAN = Metric(power=2, squared_cost=True)
EUCLIDEAN = Metric(power=2)
MANHATTAN = Metric(power=1)
COSINE = Metric(power=2, unit_rows=True)


def unit_length(centers: Array, otherwise: Array) -> Array:
    """Scale each centre to length 1. One with no direction is replaced from ``otherwise``."""
    xp = namespace(centers)
    lengths = xp.sqrt(pairwise_row_sums(centers * centers))[:, None]
    return xp.where(lengths > 0, centers / xp.where(lengths > 0, lengths, 1.0), otherwise)

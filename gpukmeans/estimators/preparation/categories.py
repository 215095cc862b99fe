"""A category as a few columns that count about as much as one measurement."""

import math
import operator
from typing import Self

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.estimators.base import Estimator
from gpukmeans.files.blocks import fold_beside

OTHER = "(other)"
LEVEL_GAP = math.sqrt(8 / math.pi)
"""How far apart two levels lie: as far as the means of a normal measurement's two halves.

So no split by a category gains k-means more than a split of that measurement would.
"""

_MOST_COLUMNS = 64
_SHARED_COLUMNS = 16
_LEAST_OWN_SHARE = 0.01


class Category(Estimator):
    """One-hot encoding. Of very many levels, the rare ones are random directions in a few columns.

    Args:
        columns: the one column of the input that holds it.
        names: of the columns that ``encode`` gives.
        levels: its texts, which the input holds indices into.
        vectors: each level's encoding less the mean one, and last a zero for a new level.
    """

    columns: list[int]
    names: list[str]
    levels: list[str]
    vectors: np.ndarray

    def __init__(
        self, columns: list[int], names: list[str], levels: list[str], vectors: np.ndarray
    ) -> None:
        self._store_params(locals())

    @classmethod
    def of(
        cls, rows: Array, weights: np.ndarray | None, column: int, name: str, levels: list[str]
    ) -> Self:
        def tally(block: np.ndarray, own: np.ndarray | None) -> np.ndarray:
            return np.bincount(_indices(block[:, column], len(levels)), own, len(levels) + 1)[:-1]

        counts = fold_beside(tally, operator.add, rows, weights)
        shares = counts / counts.sum()
        commonest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        own, rare = np.sort(commonest), commonest[:0]
        if len(commonest) > _MOST_COLUMNS:
            n_own = min(int((shares >= _LEAST_OWN_SHARE).sum()), _MOST_COLUMNS - _SHARED_COLUMNS)
            own, rare = np.sort(commonest[:n_own]), commonest[n_own:]
        n_shared = _SHARED_COLUMNS if len(rare) else 0
        vectors = np.zeros((len(levels) + 1, len(own) + n_shared), np.float32)
        vectors[own, np.arange(len(own))] = 1
        directions = np.random.default_rng(0).standard_normal((len(rare), n_shared))
        vectors[rare, len(own) :] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        vectors[commonest] -= (shares[:, None] * vectors[:-1]).sum(axis=0)
        names = [levels[at] for at in own] + [f"{OTHER} {at + 1}" for at in range(n_shared)]
        vectors *= LEVEL_GAP / math.sqrt(2)
        return cls([column], [f"{name}={each}" for each in names], levels, vectors)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.vectors.take(_indices(values[:, 0], len(self.levels)), axis=0)

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """The index of the nearest level, which for a mean is its cluster's commonest.

        Levels that share columns cannot be told from a mixture, and give ``len(levels)``.
        """
        vectors = self.vectors[:-1].astype(float)
        squares = np.square(vectors).sum(axis=1)
        is_seen = (squares > 0) | (not squares.any())
        gains = np.where(is_seen, rows @ vectors.T - squares / 2, -np.inf)
        best = gains.argmax(axis=1)
        if len(self.names) < np.count_nonzero(squares):
            is_rare = vectors[best, :-_SHARED_COLUMNS].max(axis=1, initial=0) <= 0
            best[is_rare & (gains.max(axis=1) < squares[best] / 4)] = len(self.levels)
        return best[:, None]


def _indices(values: np.ndarray, n_levels: int) -> np.ndarray:
    return np.fmin(values, n_levels).astype(np.intp)  # NaN becomes the last.

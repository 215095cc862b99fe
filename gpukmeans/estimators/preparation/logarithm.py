"""Logarithms of amounts that may be zero or negative."""

from itertools import chain, repeat
from typing import Self

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.files.blocks import fold
from gpukmeans.files.columns import Index, Selection
from gpukmeans.files.dataset import Dataset
from gpukmeans.support.wording import quote


class Logarithm(Estimator):
    """Replaces x with sign(x) log(1 + |x| / unit) in some ``columns``, each with its own unit."""

    columns: list[int]
    units: np.ndarray

    def __init__(self, columns: list[int], units: np.ndarray) -> None:
        self._store_params(locals())

    @classmethod
    def of(cls, rows: Array, columns: list[int]) -> Self:
        """The unit is 1, or the smallest amount if that is less: log(1 + x) is flat below 1."""

        def smallest(block: np.ndarray, _start: int) -> np.ndarray:
            sizes = abs(block[:, columns].astype(float))
            return sizes.min(axis=0, where=sizes > 0, initial=1)

        return cls(columns, fold(smallest, np.minimum, rows))

    def apply(self, block: np.ndarray) -> np.ndarray:
        block = block.astype(float)
        amounts = block[:, self.columns]
        block[:, self.columns] = np.copysign(np.log1p(abs(amounts) / self.units), amounts)
        return block

    def undo(self, block: np.ndarray) -> np.ndarray:
        block = block.astype(float)
        logs = block[:, self.columns]
        block[:, self.columns] = np.copysign(np.expm1(abs(logs)) * self.units, logs)
        return block


def logged_columns(log: Selection, data: Dataset) -> list[int]:
    """The features that ``log`` names. Numbers count the input's columns, as for ``columns``."""
    features = {place: at for at, place in enumerate(data.choice.places)}
    others = chain(data.left_out, repeat(""))
    names = [
        data.columns[features[place]] if place in features else next(others)
        for place in range(data.choice.width)
    ]
    places = Index(names).select(log, data.source)
    if unused := [quote(names[at] or str(at + 1)) for at in places if at not in features]:
        raise InputError(
            f"Column {unused[0]} of {data.source} is not a feature. Take it out of ",
            Parameter("log"),
            ".",
        )
    return [features[place] for place in places]

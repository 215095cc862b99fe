"""Sentences that say how rows are prepared."""

import numpy as np

from gpukmeans.errors import Message, Parameter
from gpukmeans.estimators.preparation.scaling import Scaling
from gpukmeans.files.dataset import Dataset
from gpukmeans.inputs.units import DATE, FLAG, LATITUDE, LONGITUDE, MEASUREMENT
from gpukmeans.support.wording import some


def describe(data: Dataset, scaling: Scaling, standardize: bool | None) -> list[str]:
    def named(*kinds: str) -> str:
        return some(data.columns[at] for at in np.flatnonzero(np.isin(scaling.kinds_, kinds)))

    notes = []
    if data.weights_column:
        notes.append(f"Weighted the rows by {data.weights_column}.")
    if log := scaling.logarithm_:
        notes.append(f"Took logarithms of {some(data.columns[at] for at in log.columns)}.")
    if places := named(LATITUDE, LONGITUDE):
        unit = ", in kilometres" * ({*scaling.kinds_} == {LATITUDE, LONGITUDE})
        notes.append(f"Measured distance on the ground from {places}{unit}.")
    if categories := [f"{name} ({len(levels):,})" for name, levels in data.levels.items()]:
        notes.append(f"Categories, with their numbers of levels: {some(categories)}.")
    if dates := named(DATE):
        notes.append(f"Dates: {dates}.")
    if standardize:
        return [*notes, "Standardised each column to mean 0 and variance 1."]
    if flags := named(FLAG):
        notes.append(f"Flags: {flags}.")
    if scaling.scale_ is not None and {MEASUREMENT, DATE} & {*scaling.kinds_}:
        decline = Parameter("standardize", False)
        notes.append(Message("Standardised the measurements. ", decline, " keeps their units."))
    return notes

"""Weights that came from a column of the data."""

import numpy as np

from gpukmeans.errors import InputError


def check_weights(weights: np.ndarray, kept: np.ndarray, subject: str) -> None:
    """``kept`` says which of the input's rows the weights belong to."""
    if not (usable := np.isfinite(weights) & (weights >= 0)).all():
        weight, row = weights[usable.argmin()], np.flatnonzero(kept)[usable.argmin()] + 1
        raise InputError(
            f"{subject} has {'no value' if np.isnan(weight) else weight} in row {row:,}. "
            "Give each row a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"{subject} has only zeros. Give some row a positive weight.")

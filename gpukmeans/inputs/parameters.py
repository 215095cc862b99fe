"""Checks on single values."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from gpukmeans.errors import InputError

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def positive_integer(name: str, value: Any, alternative: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        also = f", or {alternative}" if alternative else ""
        raise InputError(f"{name} must be a whole number of 1 or more{also}, not {value!r}.")
    return int(value)


def checked_clusters(n_clusters: Any, n_rows: int) -> int:
    k = positive_integer("n_clusters", n_clusters)
    if k > n_rows:
        raise InputError(
            f"n_clusters={k} is more than the number of rows, n_samples={n_rows}. "
            "Ask for fewer clusters."
        )
    return k


def non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number of 0 or more, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str], alternative: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        *most, last = [*map(repr, choices), *filter(None, [alternative])]
        raise InputError(f"{name} must be {', '.join(most)} or {last}, not {value!r}.")
    return value


def checked_seed(random_state: Any) -> Seed:
    is_source = isinstance(random_state, np.random.RandomState | np.random.Generator | None)
    if not (is_source or (isinstance(random_state, Integral) and int(random_state) >= 0)):
        raise InputError(
            "random_state must be a whole number of 0 or more, a NumPy generator or None, "
            f"not {random_state!r}."
        )
    return random_state


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, ``None`` draws on NumPy's global state, which ``np.random.seed`` sets."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source: Any = random_state or np.random
        return np.random.default_rng(source.randint(1 << 31, size=4))
    return np.random.default_rng(checked_seed(random_state))

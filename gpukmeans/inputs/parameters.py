"""Checks on single values.

``name`` is the parameter that holds the value, or a ``Message`` to begin the error with.
"""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np

from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.support.wording import count

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def positive_integer(name: str, value: Any, alternative: str = "") -> int:
    return whole_number(name, value, 1, alternative)


def whole_number(name: str, value: Any, least: int = 0, alternative: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        also = f", or {alternative}" if alternative else ""
        raise InputError(
            _subject(name), f" must be a whole number of {least} or more{also}, not {value!r}."
        )
    return int(value)


def checked_clusters(n_clusters: Any, n_rows: int) -> int:
    k = positive_integer("n_clusters", n_clusters)
    if k > n_rows:
        raise InputError(
            Parameter("n_clusters", k),
            f" is more than the {count(n_rows, 'row')} of ",
            Parameter("X"),
            ". Ask for fewer clusters.",
        )
    return k


def non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(_subject(name), f" must be a finite number of 0 or more, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(_subject(name), f" must be True or False, not {value!r}.")
    return bool(value)


def flag_or_auto(name: str, value: Any) -> bool | Literal["auto"]:
    if isinstance(value, str) and value == "auto":
        return "auto"
    if not isinstance(value, bool | np.bool_):
        raise InputError(_subject(name), f" must be True, False or 'auto', not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str], alternative: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        allowed = listed([*map(repr, choices), *filter(None, [alternative])])
        raise InputError(_subject(name), f" must be {allowed}, not {value!r}.")
    return value


def listed(words: Iterable[str], conjunction: str = "or") -> str:
    """The words as a sentence lists them: "a, b or c"."""
    *most, last = words
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def checked_seed(random_state: Any) -> Seed:
    is_source = isinstance(random_state, np.random.RandomState | np.random.Generator | None)
    if not (is_source or (isinstance(random_state, Integral) and int(random_state) >= 0)):
        raise InputError(
            Parameter("random_state"),
            " must be a whole number of 0 or more, a NumPy generator or None, "
            f"not {random_state!r}.",
        )
    return random_state


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, ``None`` draws on NumPy's global state, which ``np.random.seed`` sets."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source: Any = random_state or np.random
        return np.random.default_rng(source.randint(1 << 31, size=4))
    return np.random.default_rng(checked_seed(random_state))


def draw_seed(random_state: Any) -> int:
    """A seed from which a job makes its own generator, so that a second attempt is the same job."""
    return int(generator(random_state).integers(1 << 63))


def _subject(name: str) -> Message | Parameter:
    return name if isinstance(name, Message) else Parameter(name)

"""From ``size_min`` and ``size_max`` to limits that are sure to be possible."""

import math
from typing import Any

import numpy as np

from gpukmeans.backends.solver import augment
from gpukmeans.core.bounded import Limits
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.inputs.parameters import non_negative
from gpukmeans.support.wording import count

_ROUNDING = 1e-9
"""How far a limit on weight may miss the mean, which the caller may have added up otherwise."""
_INTEGER_DIGITS = 61


def balanced_sizes(k: int, n_rows: int, weights: np.ndarray | None) -> tuple[float, float]:
    """The tightest ``size_min`` and ``size_max`` that can be met."""
    if weights is None or (weights == 1).all():  # A fit takes weights of 1 for rows.
        return n_rows // k, -(-n_rows // k)
    return (mean := float(f"{weights.sum() / k:.11g}")), mean


def checked_limits(model: Any, k: int, n_rows: int, weights: np.ndarray | None) -> Limits | None:
    """The model's limits, or ``None`` if it has none."""
    given = {name: getattr(model, name, None) for name in ("size_min", "size_max")}
    asked = {name: non_negative(name, size) for name, size in given.items() if size is not None}
    if not asked:
        return None
    least, most = asked.get("size_min", 0.0), asked.get("size_max", math.inf)
    if weights is None and 0 < least < 1:
        raise InputError(Parameter("size_min", least), " counts rows, and is no share of them.")
    _check_possible(asked, k, n_rows, weights)

    units, total = None, n_rows
    if weights is not None:
        units, unit = _in_units(weights, k)
        least, most = least / unit, most / unit
        most = _cap_heavy_rows(units, k, least, most)
        total = int(units.sum())
    # Rounding to whole units must not make the limits impossible.
    least, most = min(math.ceil(least), total // k), math.floor(min(most, total))
    return Limits(least, max(most, -(-total // k)), units, augment)


def _check_possible(asked: dict[str, float], k: int, n_rows: int, weights: Any) -> None:
    highest_min, lowest_max = balanced_sizes(k, n_rows, weights)
    slack = 0 if weights is None else _ROUNDING * highest_min
    nearest = {}
    if asked.get("size_min", 0) > highest_min + slack:
        nearest["size_min"] = highest_min
    if asked.get("size_max", math.inf) < lowest_max - slack:
        nearest["size_max"] = lowest_max
    if nearest:
        whole = count(n_rows, "row") if weights is None else f"a weight of {weights.sum():,.10g}"
        raise InputError(
            _named({name: asked[name] for name in nearest}),
            f" cannot be met with {whole} in {count(k, 'cluster')}. The nearest that can is ",
            _named(nearest),
            ". Give that, or another number of clusters.",
        )


def _named(sizes: dict[str, float]) -> Message:
    first, *other = (
        Parameter(name, int(size) if size % 1 == 0 and size < 1e15 else size)
        for name, size in sizes.items()
    )
    return Message(first, " with ", *other) if other else Message(first)


def _in_units(weights: np.ndarray, k: int) -> tuple[np.ndarray, float]:
    """Whole numbers so small that k times their total is an int64, and the weight of one."""
    shift = _INTEGER_DIGITS - k.bit_length() - math.frexp(weights.sum())[1]
    units = np.maximum(np.rint(np.ldexp(weights, shift)), weights > 0).astype(np.int64)
    common = int(np.gcd.reduce(units))
    return units // common, math.ldexp(common, -shift)


def _cap_heavy_rows(units: np.ndarray, k: int, least: float, most: float) -> float:
    """Let no row count for more than one cluster, in place. It would leave the others empty.

    It returns an upper limit under which no two capped rows fit in one cluster.
    """
    heaviest = np.sort(np.partition(units, -k)[-k:])[::-1]
    # The most that every cluster can hold, if the heaviest rows each have one to themselves.
    level = ((units.sum() - heaviest.cumsum() + heaviest) / np.arange(k, 0, -1)).min()
    most = level if level < least * (1 - _ROUNDING) else most
    np.minimum(units, max(math.ceil(min(most, heaviest[0])), 1), out=units)
    return most

"""Latitudes and longitudes as a map: north up, and to scale at its middle latitude."""

import math
from functools import partial
from typing import Any

import numpy as np

from gpukmeans.plots.style import INK

_KILOMETRES_IN_A_DEGREE = 111.195
_HIGHEST_LATITUDE = 89


def map_points(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """East and north in degrees. The globe is cut at the widest gap between the longitudes."""
    around = np.sort(east := (longitudes + 180) % 360 - 180)
    gaps = np.diff(around, prepend=around[-1] - 360)
    # A map of the whole world is better cut at the date line, where readers expect it.
    west = around[gaps.argmax() if gaps.max() > 90 else 0]
    return np.c_[np.where(east < west, east + 360, east), latitudes]


def frame_as_map(ax: Any, points: np.ndarray) -> None:
    middle = (points[:, 1].min() + points[:, 1].max()) / 2
    narrowing = math.cos(math.radians(min(abs(middle), _HIGHEST_LATITUDE)))
    ax.set_aspect(1 / narrowing, adjustable="datalim")
    ax.xaxis.set_major_formatter(partial(_degrees, "WE", 180))
    ax.yaxis.set_major_formatter(partial(_degrees, "SN", 90))
    ax.set(xlabel="", ylabel="")
    ax.grid()
    width, height = np.ptp(points, axis=0) * [narrowing, 1] * _KILOMETRES_IN_A_DEGREE
    if (quarter := max(width, height) / 4) > 0:
        _scale_bar(ax, quarter, _KILOMETRES_IN_A_DEGREE * narrowing)


def _degrees(sides: str, most: int, value: float, _place: int | None = None) -> str:
    value = round((value + 180) % 360 - 180, 7)
    side = "" if abs(value) in (0, 180) else sides[int(value > 0)]
    return f"{abs(value):.9g}°{side}" if abs(value) <= most else ""


def _scale_bar(ax: Any, about: float, kilometres_in_a_degree: float) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

    power = 10 ** math.floor(math.log10(about))
    length = max(step * power for step in (1, 2, 5) if step * power <= about * 1.001)
    text = f"{length:,g} km" if length >= 1 else f"{length * 1000:g} m"
    size = length / kilometres_in_a_degree
    ax.add_artist(
        AnchoredSizeBar(ax.transData, size, text, "lower right", frameon=False, color=INK)
    )

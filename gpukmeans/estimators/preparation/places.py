"""Latitude and longitude as points on a sphere, so that their distances are those on the ground."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.preparation.summary import Summary, summarise
from gpukmeans.files.blocks import map_blocks

EARTH_RADIUS = 6371.0088
"""The mean radius, in kilometres."""

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])")
_LATITUDE = {"lat", "latitude", "latitud", "latitudine", "breitengrad", "纬度"}
_LONGITUDE = {"lon", "lng", "long", "longitude", "longitud", "longitudine", "längengrad", "经度"}


def find_places(names: Sequence[str], summary: Summary) -> list[tuple[int, int]]:
    """The pairs of columns whose names differ only as lat and lon do, and that are in degrees."""

    def stems(words: set[str], least: int, most: int) -> dict[tuple[str, ...], int]:
        in_range = np.flatnonzero((summary.low >= least) & (summary.high <= most)).tolist()
        parts = {at: [each.lower() for each in _WORD_BREAK.split(names[at])] for at in in_range}
        found = {at: each for at, each in parts.items() if words.intersection(each)}
        return {
            tuple(w for w in each if w not in words and w[1:]): at for at, each in found.items()
        }

    latitudes, longitudes = stems(_LATITUDE, -90, 90), stems(_LONGITUDE, -180, 360)
    return [(at, longitudes[stem]) for stem, at in latitudes.items() if stem in longitudes]


class Place(Estimator):
    """How far east, north and up a point lies from the middle of the data, in a straight line.

    Args:
        columns: the input's latitude and longitude.
        names: of the three columns that ``encode`` gives.
        origin: the middle's latitude and longitude.
        unit: the kilometres that 1 stands for.
        least_longitude: -180, or 0 for an input that counts up to 360.
    """

    columns: list[int]
    names: list[str]
    origin: list[float]
    unit: float
    least_longitude: float

    def __init__(
        self,
        columns: list[int],
        names: list[str],
        origin: list[float],
        unit: float = 1.0,
        least_longitude: float = -180.0,
    ) -> None:
        self._store_params(locals())

    @classmethod
    def of(
        cls, rows: Array, weights: np.ndarray | None, columns: list[int], name: str, scaled: bool
    ) -> Self:
        """If ``scaled``, a place counts as much as two measurements. Otherwise it is in km."""
        names = [f"{way}{name}" for way in ("east", "north", "up")]
        globe = cls(columns, names, [0.0, 0.0])
        points = summarise(map_blocks(lambda b, _: globe.encode(b[:, columns]), rows), weights)
        unit = float(np.linalg.norm(points.spread) / np.sqrt(2)) if scaled else 1.0
        return cls(columns, names, globe.decode(points.mean[None])[0].tolist(), unit or 1.0)

    def encode(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(float)
        latitude, longitude = np.radians(values[:, 0]), np.radians(values[:, 1] - self.origin[1])
        width, height = np.cos(latitude), np.sin(latitude)
        north, up = _turned(height, width * np.cos(longitude), self.origin[0])
        return (
            np.column_stack([width * np.sin(longitude), north, up - 1]) * EARTH_RADIUS / self.unit
        )

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """The places on the surface above these points."""
        east, north, up = rows.T * (self.unit / EARTH_RADIUS)
        height, depth = _turned(north, up + 1, -self.origin[0])
        latitude = np.degrees(np.arctan2(height, np.hypot(east, depth)))
        longitude = np.degrees(np.arctan2(east, depth)) + self.origin[1] - self.least_longitude
        # Ten decimals are a hundredth of a millimetre, and hide the rounding of the sines.
        return np.column_stack([latitude, longitude % 360 + self.least_longitude]).round(10)

    def ground_distances(self, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """The kilometres along the surface from ``rows[i]`` to the place above ``centers[i]``."""
        one, other = (each * (self.unit / EARTH_RADIUS) + [0, 0, 1] for each in (rows, centers))
        sines = np.linalg.norm(np.cross(one, other), axis=1)
        return EARTH_RADIUS * np.arctan2(sines, (one * other).sum(axis=1))


def _turned(x: np.ndarray, y: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return cosine * x - sine * y, sine * x + cosine * y

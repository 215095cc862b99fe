"""Finding the columns that a user, or a fitted model, asks for."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from gpukmeans.errors import InputError, Parameter
from gpukmeans.support.wording import quote, some

LABEL_NAMES = ("label", "labels", "class", "classes", "target")

Selection = str | int | Sequence[str | int]
"""Names, numbers from 1, or ranges such as "2-5": in a list, or in one string with commas."""


class ColumnChoice(NamedTuple):
    """Some of the ``width`` columns of an input. ``names`` is ``None`` without a header."""

    names: list[str] | None
    places: Sequence[int]
    width: int
    formats: list[str] | None = None
    """For each, "measurement", "flag", "category" or a date's order. None: all are measurements."""

    def locate(self, names: Sequence[str] | None, width: int, source: str) -> Sequence[int] | None:
        """The same columns in another input, or ``None`` where nothing says which they are."""
        if self.names is None or names is None:
            return self.places if width == self.width else None
        index = Index(names)
        found = [index.by_name(name) for name in self.names]
        if absent := [quote(n) for n, at in zip(self.names, found, strict=True) if at is None]:
            raise InputError(
                f"{source} has no column {some(absent)}, which the model was fitted on. "
                f"It has {some(map(quote, names))}. Add or rename the columns."
            )
        return [place for place in found if place is not None]


class Index:
    """Finds columns by name, by number from 1 or by range. A vector's name finds all its items."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        places: dict[str, int | None] = {}
        for place, key in enumerate(map(_loosely, self.names)):
            places[key] = None if key in places else place
        return places

    def by_name(self, name: str) -> int | None:
        """Letter case, spaces and underscores count only where they tell two columns apart."""
        return self._exact[name] if name in self._exact else self._loose.get(_loosely(name))

    def find(self, item: str | int) -> list[int] | None:
        if isinstance(item, str) and (place := self.by_name(item)) is not None:
            return [place]
        if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(item).strip()):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(self.names):
                return list(range(first - 1, last))
        if (first_item := self.by_name(f"{item}[0]")) is None:
            return None
        vector = self.names[first_item].removesuffix("0]")
        return [place for place, name in enumerate(self.names) if name.startswith(vector)]

    def select(self, selection: Selection | None, source: str) -> list[int]:
        items = [selection] if isinstance(selection, str | int) else selection
        places: list[int] = []
        for item in () if items is None else items:
            for part in [item] if self.find(item) else str(item).split(","):
                if (found := self.find(part)) is None:
                    raise InputError(
                        f"{source} has no column {quote(str(part))}. Give a number from 1 to "
                        f"{len(self.names):,}, or one of {some(map(quote, self.names), 30)}."
                    )
                places += found
        return list(dict.fromkeys(places))

    def one(self, item: str | int, source: str) -> int:
        if len(places := self.select(item, source)) != 1:
            raise InputError(f"{quote(str(item))} is not one column of {source}. Name one.")
        return places[0]

    def choose(
        self,
        columns: Selection | ColumnChoice | None,
        exclude: Selection | None,
        has_header: bool,
        source: str,
    ) -> tuple[list[int], list[int]]:
        """The places that are asked for, or none where the reader decides, and those excluded."""
        excluded = self.select(exclude, source)
        if not isinstance(columns, ColumnChoice):
            return self.select(columns, source), excluded
        asked = columns.locate(self.names if has_header else None, len(self.names), source) or ()
        if needed := [quote(self.names[place]) for place in sorted({*asked} & {*excluded})]:
            raise InputError(
                f"The model was fitted on column {some(needed)} of {source}, and needs it. "
                "Take it out of ",
                Parameter("exclude"),
                ", or fit a model without it.",
            )
        return list(asked), excluded


def distinct(names: Sequence[str]) -> list[str]:
    """Number the repeats, so that each name means one column."""
    result: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in result:
            repeats[name] = repeats.get(name, 1) + 1
            unique = f"{name} ({repeats[name]})"
        result[unique] = None
    return list(result)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).casefold()

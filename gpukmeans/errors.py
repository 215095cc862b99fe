"""What the library raises and warns of. Each message gives the cause and the cure."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, Self


class Parameter(NamedTuple):
    """A Python parameter that a message names, with a value if the message shows one."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Message(str):
    """Text that knows which of its parts are parameters, so that the CLI can show them as options.

    >>> Message("Choose one with ", Parameter("sheet"), ".")
    'Choose one with sheet.'

    A part may itself be a message. An f-string, ``+`` and ``join`` give plain text, with no parts.
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, *parts: str | Parameter) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        nested = (part.parts if isinstance(part, Message) else [part] for part in parts)
        message.parts = tuple(chain.from_iterable(nested))
        return message

    def spelt(self, spell: Callable[[Parameter], str]) -> str:
        """The text, with each parameter as ``spell`` writes it."""
        return "".join(spell(p) if isinstance(p, Parameter) else str(p) for p in self.parts)


class GpuKMeansError(Exception):
    """A fault that the caller can mend, as opposed to a bug. It takes the parts of a message."""

    def __init__(self, *parts: str | Parameter) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class InputError(GpuKMeansError, ValueError):
    """The data, a parameter or a file cannot be used."""


class InputTypeError(InputError, TypeError):
    """The data or a parameter is of a type that cannot be used."""


class DeviceError(GpuKMeansError, RuntimeError):
    """The device that was asked for cannot do the job."""


class ClusteringWarning(UserWarning):
    """The result is valid, but not quite what was asked for."""


class DeviceWarning(UserWarning):
    """``device="auto"`` would have gained from a GPU that is present, but could not use it."""

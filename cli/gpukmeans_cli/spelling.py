"""Show the Python parameters that the library's messages name as the running command's options.

A command's function names each of its parameters as the library does: ``n_clusters`` for ``-k``,
and ``random_state`` for ``--seed``. So its declaration says how each one is spelt.
"""

import shlex
from typing import Any

from typer.core import TyperCommand

from gpukmeans.errors import Message, Parameter

# These parameters have no option of their own. Each is set as a result of another.
_SET_BY = {"y": "labels", "lazy": "scheduler"}

_options: dict[str, Any] = {}
_data_name = "the data"
_words: list[str] = []


class SpellingCommand(TyperCommand):
    """Once it has started, messages are spelt with its options and the name of its data."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _words[:] = ["gpukmeans", str(self.name), *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        global _options, _data_name
        _options = {str(p.name): p for p in self.params if p.param_type_name == "option"}
        data = ctx.params.get("data") or ctx.params.get("image") or "the data"
        _data_name = "standard input" if data == "-" else str(data)
        return super().invoke(ctx)


def command_line() -> str:
    """The running command, as it could be typed again."""
    return shlex.join(_words)


def spelt(value: Any) -> Any:
    """Spell a message, or each one in lists and dictionaries. Other text stays as it is."""
    if isinstance(value, Message):
        return value.spelt(as_option)
    if isinstance(value, dict):
        return {key: spelt(each) for key, each in value.items()}
    if isinstance(value, list):
        return [spelt(each) for each in value]
    return value


def as_option(parameter: Parameter) -> str:
    """The parameter as a user would type it, or as in Python if the command has no such option."""
    name, value = parameter
    if name == "X":
        return _data_name
    if (option := _options.get(_SET_BY.get(name, name))) is None:
        return str(parameter)
    flag = option.opts[0]
    if isinstance(value, list):
        return " ".join(as_option(Parameter(name, each)) for each in value)
    if value is False:
        return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
    return flag if value is True or value is ... else f"{flag} {shlex.quote(str(value))}"

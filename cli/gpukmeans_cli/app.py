"""The list of commands, and the one place where a fault becomes a message."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from gpukmeans.errors import GpuKMeansError, Message
from gpukmeans_cli import console, memory
from gpukmeans_cli.option_groups import with_groups_spread
from gpukmeans_cli.spelling import SpellingCommand

COMMANDS = (
    "cluster", "predict", "project", "segment", "choose-k", "sweep", "demo", "bench", "devices",
    "warmup",
)  # fmt: skip
"""Each is a function of that name, in the module of that name under ``commands``."""


def app_of(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Plain text starts sooner, and takes no user's brackets for markup.
    )
    for name in (command.replace("-", "_") for command in commands):
        module = importlib.import_module(f"gpukmeans_cli.commands.{name}")
        app.command(cls=SpellingCommand)(with_groups_spread(getattr(module, name)))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata  # Slow to import, and needed only here.

        try:
            console.show(f"gpukmeans {metadata.version('gpukmeans')}")
        except metadata.PackageNotFoundError:
            console.show("gpukmeans (from source, not installed)")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Exact, repeatable and fast clustering on NVIDIA GPUs and on CPUs.

    Start with "gpukmeans cluster", which clusters the 60,000 digits of MNIST.
    """


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    words = [*map(_with_home, sys.argv[1:])] if arguments is None else arguments
    command = words[0] if words else ""
    memory.spare_address_space()
    try:
        # Only the command that is named is imported.
        app = app_of([command] if command in COMMANDS else COMMANDS)
        # Left to read sys.argv on Windows, typer would take run[1].npy for a pattern.
        app(words, prog_name="gpukmeans")
    except SystemExit as finished:
        return int(finished.code or 0)
    except Exception as error:
        if (cause := _explain(error, command)) is None:
            raise
        console.tell(Message("Error: ", cause))
        return 1
    return 0


def _with_home(word: str) -> str:
    """The shells of Windows leave ~ to the program."""
    is_in_home = sys.platform == "win32" and word.startswith(("~/", "~\\"))
    return f"{Path.home()}{word[1:]}" if is_in_home else word


def _explain(error: Exception, command: str) -> str | None:
    """None for a bug, which gets its traceback."""
    if memory.is_out_of_memory(error):
        return memory.out_of_memory(error, command)
    if isinstance(error, GpuKMeansError):
        return error.message
    if not isinstance(error, OSError):
        return None
    place = f"{error.filename}: " if error.filename else ""
    cause = error.strerror or error
    return f"{place}{cause}. Check the path, its permissions and the free space on its disk."

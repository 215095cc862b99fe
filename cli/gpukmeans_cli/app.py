"""The list of commands, and the one place where a fault becomes a message."""

from collections.abc import Sequence
from typing import Annotated

import typer

from gpukmeans.errors import GpuKMeansError
from gpukmeans_cli import console
from gpukmeans_cli.commands.bench import bench
from gpukmeans_cli.commands.choose_k import choose_k
from gpukmeans_cli.commands.cluster import cluster
from gpukmeans_cli.commands.demo import demo
from gpukmeans_cli.commands.devices import devices
from gpukmeans_cli.commands.predict import predict
from gpukmeans_cli.commands.project import project
from gpukmeans_cli.commands.segment import segment
from gpukmeans_cli.commands.sweep import sweep
from gpukmeans_cli.groups import with_groups_spread

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain text starts sooner, and takes no user's brackets for markup.
)
for command in cluster, predict, project, segment, choose_k, sweep, demo, bench, devices:
    app.command()(with_groups_spread(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib import metadata  # Slow to import, and needed only here.

        try:
            console.show(f"gpukmeans {metadata.version('gpukmeans')}")
        except metadata.PackageNotFoundError:
            console.show("gpukmeans (from source, not installed)")
        raise typer.Exit


@app.callback()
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
    try:
        app(arguments, prog_name="gpukmeans")
    except SystemExit as finished:
        return int(finished.code or 0)
    except (GpuKMeansError, OSError, MemoryError) as error:
        console.tell(f"Error: {_explain(error)}")
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        detail = f" ({error})" if str(error) else ""
        return f"Out of memory{detail}. Take fewer rows with -n, or fewer clusters with -k."
    if isinstance(error, OSError) and not isinstance(error, GpuKMeansError):
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        return f"{place}{cause}. Check the path, its permissions and the free space on its disk."
    return str(error)

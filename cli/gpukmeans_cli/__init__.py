"""The ``gpukmeans`` command. It parses, calls the library and prints."""

from gpukmeans_cli.process import main

__all__ = ["main"]

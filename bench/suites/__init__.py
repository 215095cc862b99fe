"""One file a suite. Each has ``run``, which takes the settings and prints its tables."""

import importlib
import pkgutil

from bench.settings import Settings

SUITES = [name for _, name, _ in pkgutil.iter_modules(__path__)]


def run_suite(name: str, settings: Settings) -> None:
    # Each suite imports its own peers, so one that is missing stops no other.
    importlib.import_module(f"{__name__}.{name}").run(settings)

"""Acting on a module when, and only if, the program imports it."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    """Call ``action`` with a submodule: now if its package is loaded, or else as it loads."""
    if sys.modules.get(name.partition(".")[0]) is None:
        sys.meta_path.insert(0, _Watcher(name, action))
    else:
        action(importlib.import_module(name))


class _Watcher:
    """A finder that leaves the finding to the others, and then stands in for their loader."""

    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = (each for each in later if hasattr(each, "find_spec"))  # Old finders lack it.
        spec: Any = next(filter(None, (each.find_spec(name, path) for each in others)), None)
        if spec is not None:
            self._loader, spec.loader = spec.loader, self
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)

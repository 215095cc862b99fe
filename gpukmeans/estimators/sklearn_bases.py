"""scikit-learn's base classes, for programs that import scikit-learn, at no cost to the others.

That import takes most of a second. So each class here starts on a stand-in, and gets its namesake
in ``sklearn.base`` for a parent as soon as that is loaded, whether before or after gpukmeans.
Models that already exist change with their class.
"""

import importlib
import inspect
import re
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.support.importing import when_imported

_ONLY_IN_SKLEARN = r"_repr_(html|mimebundle)_|get_metadata_routing|set_\w+_request"


def defaults_of(kind: type) -> dict[str, Any]:
    """The named parameters of a class, with their defaults."""
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.kind != each.VAR_KEYWORD}


class _NoMixin:
    """Python cannot give new parents to a class whose only one is ``object``."""


class _NoEstimator:
    """The part of ``BaseEstimator`` that must work without scikit-learn."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(defaults_of(type(self)))}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise InputError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}. "
                f"It has {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=1):
            shown = {name: repr(value) for name, value in self.get_params().items()}
        defaults = defaults_of(type(self))
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    if not TYPE_CHECKING:  # A type checker would take it to allow any attribute.

        def __getattr__(self, name: str) -> Any:
            """Asking for what only scikit-learn has, as a notebook does, imports it."""
            if re.fullmatch(_ONLY_IN_SKLEARN, name):
                with suppress(ImportError):
                    importlib.import_module("sklearn.base")
            return object.__getattribute__(self, name)


class BaseEstimator(_NoEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags


class ClusterMixin(_NoMixin):
    _estimator_type = "clusterer"  # What libraries older than scikit-learn's tags look for.


class ClassifierMixin(_NoMixin):
    _estimator_type = "classifier"


class TransformerMixin(_NoMixin):
    pass


_OURS = ClusterMixin, ClassifierMixin, TransformerMixin, BaseEstimator


def _inherit_from(sklearn_base: ModuleType) -> None:
    for ours in _OURS:
        ours.__bases__ = (getattr(sklearn_base, ours.__name__),)
    # scikit-learn prepares each subclass as it is defined, which for these was too early.
    for kind in dict.fromkeys(_descendants(BaseEstimator)):
        first = next(each for each in kind.__mro__ if each in _OURS)
        super(first, kind).__init_subclass__()  # type: ignore[arg-type]


def _descendants(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [each for child in children for each in (child, *_descendants(child))]


when_imported("sklearn.base", _inherit_from)

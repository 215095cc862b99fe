"""From a file's rows to a model's rows. docs/tables.md gives the rules."""

from gpukmeans.estimators.preparation.preparation import FEATURES, Preparation

__all__ = ["FEATURES", "Preparation"]

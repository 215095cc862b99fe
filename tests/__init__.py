"""A package, so that an installed one named ``tests`` cannot hide it from ``bench.gpu``."""

"""The algorithms, each written once against the protocols in ``points``."""

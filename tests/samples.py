"""Seeded inputs, from the ordinary to the kinds that break a careless filter or sum."""

import numpy as np


def blobs(n, d, k, seed=0, spread=4.0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, spread, (k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def _with_outliers(rng, n, d):
    X = rng.normal(size=(n, d)).astype(np.float32)
    X[rng.integers(n, size=2)] *= np.float32(1e30)
    return X


def _far_apart_groups(rng, n, d):
    return rng.normal(size=(n, d)) + 1e9 * rng.integers(3, size=(n, 1))


KINDS = {
    "bytes": lambda rng, n, d: rng.integers(256, size=(n, d), dtype=np.uint8),
    "ties": lambda rng, n, d: rng.integers(3, size=(n, d), dtype=np.uint8),
    "near ties": lambda rng, n, d: rng.integers(3, size=(n, d)) + rng.normal(0, 1e-9, (n, d)),
    "float16": lambda rng, n, d: (rng.normal(size=(n, d)) ** 5 / 100).astype(np.float16),
    "float32": lambda rng, n, d: blobs(n, d, 5, rng).astype(np.float32),
    "float64": lambda rng, n, d: blobs(n, d, 5, rng),
    "int64": lambda rng, n, d: rng.integers(-(10**12), 10**12, size=(n, d)),
    "far float32": lambda rng, n, d: (5e4 + rng.normal(size=(n, d))).astype(np.float32),
    "far float64": lambda rng, n, d: 1.7e9 + rng.normal(size=(n, d)),
    "tiny float32": lambda rng, n, d: (1e-30 * rng.normal(size=(n, d))).astype(np.float32),
    "huge float32": lambda rng, n, d: (3e38 * rng.uniform(-1, 1, (n, d))).astype(np.float32),
    "tiny float64": lambda rng, n, d: 1e-140 * rng.normal(size=(n, d)),
    "huge float64": lambda rng, n, d: 1e140 * rng.normal(size=(n, d)),
    "mixed units": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-9, 9, d),
    "outliers": _with_outliers,
    "far-apart groups": _far_apart_groups,
}

TYING = {
    "one-hot": lambda rng, n, d: np.eye(d)[rng.integers(d, size=n)],
    "flags": lambda rng, n, d: rng.random((n, d)) < 0.1,
    "small integers": lambda rng, n, d: rng.integers(-2, 3, size=(n, d)),
    "halves": lambda rng, n, d: rng.integers(3, size=(n, d)) / 2,
    "duplicates": lambda rng, n, d: rng.normal(size=(4, d))[rng.integers(4, size=n)],
}
"""Rows with many equal distances, most of which lie right where seeding cuts a cost short."""


def awkward(kind, n, d, seed=0):
    return KINDS[kind](np.random.default_rng(seed), n, d)


def column(values, dtype=np.float64):
    return np.array(values, dtype)[:, None]
